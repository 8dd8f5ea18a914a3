package toolsearch

import (
	"bytes"
	"encoding/json"

	"github.com/tidwall/gjson"
)

// Doc is a tool as search sees it. Server and Name together identify it.
type Doc struct {
	Server string
	// About is the server's instructions.
	About string
	// Name is the server's own name for the tool.
	Name        string
	Description string
	// Schema is the JSON Schema of the arguments.
	Schema json.RawMessage
}

func (d Doc) equal(other Doc) bool {
	return d.Server == other.Server && d.Name == other.Name && d.About == other.About &&
		d.Description == other.Description && bytes.Equal(d.Schema, other.Schema)
}

// arguments is what the schema says in words: names, descriptions and choices.
func (d Doc) arguments() string {
	var text []byte
	gjson.GetBytes(d.Schema, "properties").ForEach(func(name, property gjson.Result) bool {
		for _, said := range []string{name.Str, property.Get("description").Str, property.Get("enum").Raw} {
			text = append(append(text, said...), ' ')
		}
		return len(text) < maxField
	})
	return string(text)
}
