package setupmcp

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"
)

// decode checks a call's arguments against schema, and fills in its defaults.
func decode[In any](schema *jsonschema.Schema, raw json.RawMessage) (in In, err error) {
	var given map[string]any
	if len(raw) > 0 && json.Unmarshal(raw, &given) != nil {
		return in, errors.New("they must be an object")
	}
	arguments := map[string]any{}
	for name, property := range schema.Properties {
		if property.Default != nil {
			arguments[name] = property.Default
		}
	}
	for _, name := range slices.Sorted(maps.Keys(given)) {
		property, known := schema.Properties[name]
		if !known {
			return in, fmt.Errorf("%q is unknown; the tool takes %s", name, cmp.Or(strings.Join(slices.Sorted(maps.Keys(schema.Properties)), ", "), "no arguments"))
		}
		if given[name] == nil {
			continue // some clients send null for what they leave out
		}
		resolved, err := property.Resolve(nil)
		if err == nil {
			err = resolved.Validate(given[name])
		}
		if err != nil {
			return in, fmt.Errorf("%s must be %s", name, describe(property))
		}
		arguments[name] = given[name]
	}
	data, err := json.Marshal(arguments)
	if err != nil {
		return in, err
	}
	return in, json.Unmarshal(data, &in)
}

func describe(argument *jsonschema.Schema) string {
	kind := map[string]string{"string": "a string", "boolean": "true or false", "integer": "a whole number", "number": "a number"}[argument.Type]
	switch {
	case argument.Enum != nil:
		return fmt.Sprintf("one of %q", argument.Enum)
	case argument.Minimum != nil:
		return fmt.Sprintf("%s from %v to %v", kind, *argument.Minimum, *argument.Maximum)
	default:
		return kind
	}
}

// outputSchema describes Out without type arrays, which some providers refuse,
// and leaves room for the fields of later releases.
func outputSchema[Out any]() *jsonschema.Schema {
	schema, err := jsonschema.For[Out](nil)
	if err != nil {
		panic(err) // Out is one of perch's own types
	}
	return plainSchema(schema)
}

func plainSchema(schema *jsonschema.Schema) *jsonschema.Schema {
	if schema == nil {
		return nil
	}
	for name, property := range schema.Properties {
		schema.Properties[name] = plainSchema(property)
		schema.AdditionalProperties = nil
	}
	schema.Items = plainSchema(schema.Items)
	if len(schema.Types) == 0 {
		return schema
	}
	schema.Type, schema.Types = schema.Types[len(schema.Types)-1], nil
	if schema.Type == "array" { // perch's lists are never null
		return schema
	}
	return &jsonschema.Schema{AnyOf: []*jsonschema.Schema{schema, {Type: "null"}}}
}

func text(description string) *jsonschema.Schema {
	return &jsonschema.Schema{Type: "string", Description: description}
}

// choice is one of values, by default the first.
func choice(description string, values ...string) *jsonschema.Schema {
	schema := withDefault(text(description), values[0])
	for _, value := range values {
		schema.Enum = append(schema.Enum, value)
	}
	return schema
}

func flag(description string, byDefault bool) *jsonschema.Schema {
	return withDefault(&jsonschema.Schema{Type: "boolean", Description: description}, byDefault)
}

func bounded(kind, description string, least, most float64) *jsonschema.Schema {
	return &jsonschema.Schema{Type: kind, Description: description, Minimum: &least, Maximum: &most}
}

func withDefault(schema *jsonschema.Schema, value any) *jsonschema.Schema {
	schema.Default, _ = json.Marshal(value) // a string, a number or a boolean
	return schema
}
