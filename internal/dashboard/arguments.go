package dashboard

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"

	"github.com/tidwall/gjson"

	"perch/internal/plain"
)

// argument is one of a call's, laid out for the person who must judge it.
type argument struct{ Name, Value, Language string }

// argumentsOf shows a string as the text that it is, so that code can be read. What is no object is shown whole.
func argumentsOf(tool, text string) (all []argument) {
	object := gjson.Parse(cmp.Or(text, "{}"))
	if text != "" && !json.Valid([]byte(text)) || !object.IsObject() {
		return []argument{{Value: plain.Text(text)}}
	}
	for name, value := range object.ForEach {
		shown := argument{Name: plain.Line(name.Str), Value: value.Str}
		switch {
		case value.Str == "":
			shown.Value = indentJSON(value.Raw)
			shown.Language = "json"
		case tool == "execute_python":
			shown.Language = "python"
		}
		// What a browser would hide or reorder is spelled out, since the tool gets it.
		if plain.Text(shown.Value) != shown.Value {
			shown.Value = fmt.Sprintf("%+q", shown.Value)
			shown.Language = "json"
		}
		all = append(all, shown)
	}
	return all
}

func indentJSON(text string) string {
	var indented bytes.Buffer
	if len(text) < 60 || len(text) > 1<<20 || json.Indent(&indented, []byte(text), "", "  ") != nil {
		return text
	}
	return indented.String()
}
