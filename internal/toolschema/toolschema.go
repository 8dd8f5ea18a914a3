// Package toolschema rewrites the JSON schema of a tool's arguments into one that
// providers and engines take. The tool's server still checks the constraints that are dropped.
// [Portable] is for providers, [Simple] for the local engines, and [Parameters] for prompts.
// [Conform] goes the other way, and fits a model's arguments to the schema.
package toolschema

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// Portable returns a schema that every provider takes: an object with
// properties at its root, one type in each place, and no references.
func Portable(schema json.RawMessage) (json.RawMessage, error) {
	if len(schema) > 0 && !json.Valid(schema) {
		return nil, errors.New("its schema is not valid JSON")
	}
	root := rewrite(schema, false)
	if kind := root.get("type"); kind.Exists() && kind.Str != "object" {
		return nil, fmt.Errorf("its schema is of the type %s, and not an object", kind.Raw)
	}
	root = mergeBranches(root).without("enum", "const").with("type", `"object"`)
	if !root.has("properties") {
		root = root.with("properties", "{}")
	}
	return json.RawMessage(root.String()), nil
}

// Simple returns a schema that the engines can make a grammar of. Patterns and
// large bounds move into descriptions, and it accepts no less than the original.
func Simple(schema json.RawMessage) json.RawMessage {
	var root object
	if json.Valid(schema) {
		root = rewrite(schema, true)
	}
	if !root.has("type") {
		root = root.with("type", `"object"`)
	}
	if !root.has("properties") && !slices.ContainsFunc(combinators, root.has) {
		root = root.with("properties", "{}")
	}
	return json.RawMessage(root.String())
}

// Parameters lists a schema's arguments as in "path, limit?", the optional ones marked.
func Parameters(schema json.RawMessage) string {
	root := mergeBranches(rewrite(schema, true))
	required := names(root.get("required"))
	var parameters []string
	for name := range root.get("properties").ForEach {
		if !slices.Contains(required, name.Str) {
			name.Str += "?"
		}
		parameters = append(parameters, name.Str)
	}
	return strings.Join(parameters, ", ")
}

var combinators = []string{"allOf", "anyOf", "oneOf"}

// mergeBranches moves the properties of a schema's branches into the schema
// itself, and describes the choice between them.
func mergeBranches(schema object) object {
	for _, combinator := range combinators {
		if !schema.has(combinator) {
			continue
		}
		properties, required := parse(schema.get("properties")), names(schema.get("required"))
		var choices []string
		for _, raw := range schema.get(combinator).Array() {
			branch := mergeBranches(parse(raw))
			own, needed := parse(branch.get("properties")), names(branch.get("required"))
			for _, property := range own {
				properties = properties.with(property.name, either(properties.get(property.name), property.json))
				if combinator != "allOf" && !branch.has("required") {
					needed = append(needed, property.name)
				}
			}
			if combinator == "allOf" {
				required = append(required, needed...)
			} else if len(needed) > 0 {
				choices = append(choices, "("+strings.Join(needed, ", ")+")")
			}
		}
		schema = schema.without(combinator).with("properties", properties.String()).withRequired(required)
		if len(choices) > 1 {
			schema = schema.withNote("Give the arguments of one of these: " + strings.Join(choices, " or ") + ".")
		}
	}
	return schema
}

// either is the schema of a property that two branches have.
func either(earlier gjson.Result, later string) string {
	if !earlier.Exists() || earlier.Raw == later {
		return later
	}
	return `{"anyOf":[` + earlier.Raw + "," + later + "]}"
}
