package toolschema

import (
	"slices"
	"strings"

	"perch/internal/plain"

	"github.com/tidwall/gjson"
)

// object is a JSON object that keeps its numbers as they were written, and its keys
// in order, since a model writes arguments in the order of the schema.
type object []field

type field struct{ name, json string }

func parse(value gjson.Result) (o object) {
	if value.IsObject() {
		for name, member := range value.ForEach {
			o = append(o, field{name.Str, member.Raw})
		}
	}
	return o
}

func (o object) index(name string) int {
	return slices.IndexFunc(o, func(f field) bool { return f.name == name })
}

func (o object) has(name string) bool { return o.index(name) >= 0 }

func (o object) get(name string) gjson.Result {
	if i := o.index(name); i >= 0 {
		return gjson.Parse(o[i].json)
	}
	return gjson.Result{}
}

func (o object) with(name, json string) object {
	if i := o.index(name); i >= 0 {
		o[i].json = json
		return o
	}
	return append(o, field{name, json})
}

func (o object) without(names ...string) object {
	return slices.DeleteFunc(o, func(f field) bool { return slices.Contains(names, f.name) })
}

// withNote adds a sentence to a schema's description.
func (o object) withNote(sentence string) object {
	return o.with("description", plain.JSON(strings.TrimSpace(o.get("description").Str+" "+sentence)))
}

// withRequired sets a schema's required properties: each once, and only those that it has.
func (o object) withRequired(names []string) object {
	properties := parse(o.get("properties"))
	var kept []string
	for _, name := range names {
		if !slices.Contains(kept, name) && (properties.has(name) || !o.has("properties")) {
			kept = append(kept, name)
		}
	}
	if len(kept) == 0 {
		return o.without("required")
	}
	return o.with("required", plain.JSON(kept))
}

func (o object) String() string {
	parts := make([]string, len(o))
	for i, f := range o {
		parts[i] = plain.JSON(f.name) + ":" + f.json
	}
	return "{" + strings.Join(parts, ",") + "}"
}

// names reads the strings of an array.
func names(array gjson.Result) (list []string) {
	for _, item := range array.Array() {
		if item.Type == gjson.String {
			list = append(list, item.Str)
		}
	}
	return list
}
