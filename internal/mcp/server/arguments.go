package server

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"
	"github.com/tidwall/gjson"

	"perch/internal/mcp/wire"
	"perch/internal/plain"
)

// Problem is what is wrong with a call's arguments.
type Problem int

// The problems.
const (
	NotAnObject Problem = iota
	Missing
	Unknown
	Invalid
)

// ArgumentError reports arguments that do not fit a tool's schema. A client gets it as -32602.
type ArgumentError struct {
	Tool, Argument string
	Problem        Problem
	// Want is what an [Invalid] argument must be, or what the tool takes in place of an [Unknown] one.
	Want string
}

func (e *ArgumentError) Error() string {
	why := "they must be an object"
	switch e.Problem {
	case Missing:
		why = fmt.Sprintf("%q is missing", e.Argument)
	case Unknown:
		why = fmt.Sprintf("%q is unknown; the tool takes %s", e.Argument, e.Want)
	case Invalid:
		why = fmt.Sprintf("%s must be %s", e.Argument, e.Want)
	}
	return fmt.Sprintf("bad arguments for %s: %s", e.Tool, why)
}

func (e *ArgumentError) Unwrap() error { return wire.Errorf(wire.CodeInvalidParams, "%s", e.Error()) }

// inputSchema checks each argument by itself, so that an error can name it in plain words.
type inputSchema struct {
	jsonschema.Schema
	resolved map[string]*jsonschema.Resolved
}

func readInputSchema(raw json.RawMessage) (*inputSchema, error) {
	schema := &inputSchema{resolved: map[string]*jsonschema.Resolved{}}
	err := json.Unmarshal(raw, &schema.Schema)
	for name, property := range schema.Properties {
		if err == nil {
			schema.resolved[name], err = property.Resolve(nil)
		}
	}
	return schema, err
}

// check returns the arguments with their defaults. A null counts as absent, since some clients send one for what they leave out.
func (schema *inputSchema) check(raw json.RawMessage) (arguments wire.Object, _ *ArgumentError) {
	given := wire.View(raw)
	if given.Type != gjson.Null && !given.IsObject() {
		return nil, &ArgumentError{Problem: NotAnObject}
	}
	for _, name := range schema.Required {
		if given.Get(gjson.Escape(name)).Type == gjson.Null {
			return nil, &ArgumentError{Argument: name, Problem: Missing}
		}
	}
	for name, value := range given.ForEach {
		switch property, known := schema.Properties[name.Str]; {
		case value.Type == gjson.Null:
		case !known:
			takes := cmp.Or(strings.Join(slices.Sorted(maps.Keys(schema.Properties)), ", "), "no arguments")
			return nil, &ArgumentError{Argument: plain.Excerpt(name.Str, 40), Problem: Unknown, Want: takes}
		case schema.resolved[name.Str].Validate(value.Value()) != nil:
			return nil, &ArgumentError{Argument: name.Str, Problem: Invalid, Want: describe(property)}
		case property.Type == "integer": // JSON Schema takes 5.0 for an integer, and Go's decoder does not.
			arguments = arguments.With(name.Str, value.Int())
		default:
			arguments = arguments.With(name.Str, wire.Raw(value))
		}
	}
	for name, property := range schema.Properties {
		if property.Default != nil {
			arguments = arguments.Default(name, property.Default)
		}
	}
	return arguments, nil
}

// describe says in words what a value must be.
func describe(schema *jsonschema.Schema) string {
	kinds := map[string]string{"string": "a string", "boolean": "true or false", "integer": "a whole number", "number": "a number"}
	switch kind := cmp.Or(kinds[schema.Type], "as its schema says"); {
	case schema.Enum != nil:
		return fmt.Sprintf("one of %q", schema.Enum)
	case schema.Minimum != nil && schema.Maximum != nil:
		return fmt.Sprintf("%s from %v to %v", kind, *schema.Minimum, *schema.Maximum)
	case schema.Minimum != nil:
		return fmt.Sprintf("%s, %v or more", kind, *schema.Minimum)
	default:
		return kind
	}
}
