package chat

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// largestBound is the greatest length that the engines' grammars spell out cheaply.
const largestBound = 64

// SimpleSchema rewrites the schema of a tool's arguments so that both engines
// can parse it and make a grammar of it: references are inlined, and patterns,
// formats and large bounds are dropped. It accepts no less than the original;
// the tool's server still validates.
func SimpleSchema(schema json.RawMessage) json.RawMessage {
	root := gjson.ParseBytes(schema)
	s := simplifier{root: root, inlinable: 200}
	fields := s.fields(root, nil)
	if !slices.ContainsFunc(fields, named("type")) {
		fields = append(fields, field{"type", `"object"`})
	}
	if !slices.ContainsFunc(fields, named("properties", "anyOf", "oneOf", "allOf")) {
		fields = append(fields, field{"properties", "{}"})
	}
	return json.RawMessage(object(fields))
}

type field struct{ name, json string }

func named(names ...string) func(field) bool {
	return func(f field) bool { return slices.Contains(names, f.name) }
}

func object(fields []field) string {
	parts := make([]string, len(fields))
	for i, f := range fields {
		name, _ := json.Marshal(f.name)
		parts[i] = string(name) + ":" + f.json
	}
	return "{" + strings.Join(parts, ",") + "}"
}

type simplifier struct {
	root gjson.Result
	// inlinable bounds the references that are followed, which can multiply.
	inlinable int
}

// fields simplifies one schema. following lists the references that led to it.
func (s *simplifier) fields(schema gjson.Result, following []string) (fields []field) {
	if !schema.IsObject() {
		return nil // true, or a tuple
	}
	if ref := schema.Get("$ref").String(); ref != "" {
		if s.inlinable--; s.inlinable < 0 || slices.Contains(following, ref) {
			return nil
		}
		return s.fields(s.resolve(ref), append(following, ref))
	}
	sub := func(child gjson.Result) string { return object(s.fields(child, following)) }
	for key, value := range schema.ForEach {
		text := value.Raw
		switch key.Str {
		case "type", "description", "enum", "const", "default", "minimum", "maximum":
		case "required":
			if !value.IsArray() {
				continue
			}
		case "minLength", "maxLength", "minItems", "maxItems":
			if value.Int() > largestBound {
				continue
			}
		case "additionalProperties":
			if value.IsObject() {
				text = sub(value)
			}
		case "items":
			text = sub(value)
		case "properties":
			var properties []field
			for name, property := range value.ForEach {
				properties = append(properties, field{name.Str, sub(property)})
			}
			text = object(requiredFirst(properties, schema.Get("required").Array()))
		case "anyOf", "oneOf", "allOf":
			var branches []string
			for _, branch := range value.Array() {
				branches = append(branches, sub(branch))
			}
			text = "[" + strings.Join(branches, ",") + "]"
		default:
			continue
		}
		fields = append(fields, field{key.Str, text})
	}
	return fields
}

// requiredFirst restores the author's order where a decoder has sorted the
// properties: the list of required ones keeps it. A model writes them in this order.
func requiredFirst(properties []field, required []gjson.Result) []field {
	place := func(f field) uint { // one that is not found comes last
		return uint(slices.IndexFunc(required, func(name gjson.Result) bool { return name.Str == f.name }))
	}
	slices.SortStableFunc(properties, func(a, b field) int { return cmp.Compare(place(a), place(b)) })
	return properties
}

// resolve follows a JSON pointer within the root. Any other reference leads to nothing.
func (s *simplifier) resolve(ref string) gjson.Result {
	pointer, local := strings.CutPrefix(ref, "#/")
	if !local {
		return gjson.Result{}
	}
	target := s.root
	for step := range strings.SplitSeq(pointer, "/") {
		target = target.Get(gjson.Escape(strings.NewReplacer("~1", "/", "~0", "~").Replace(step)))
	}
	return target
}
