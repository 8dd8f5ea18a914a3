// Package form is an MCP elicitation as a person meets it. [Parse] makes a [Form]
// of a server's request, with a [Field] for each thing that it asks. [Form.Accept]
// checks the [Values] that the person typed, and makes the server's result of them.
// [Arguments] makes the same fields of a tool's input schema, for a call by hand.
package form

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"slices"

	"github.com/tidwall/gjson"

	"perch/internal/plain"
)

// Form is a server's question. All its text is the server's own.
type Form struct {
	Message string  `json:"message"`
	Fields  []Field `json:"fields,omitempty"`
	// URL, in place of fields, is an http or https page that the person is asked to open.
	URL string `json:"url,omitempty"`
}

// Kind is the type of a field's value.
type Kind string

// The kinds.
const (
	Text    Kind = "string"
	Number  Kind = "number"
	Integer Kind = "integer"
	Switch  Kind = "boolean"
	Several Kind = "array" // of the field's choices
	JSON    Kind = "json"  // any value; only a tool's argument has this kind
)

// simpleKinds are those that an elicitation may ask for.
var simpleKinds = []Kind{Text, Number, Integer, Switch, Several}

// Field is one thing that is asked for.
type Field struct {
	Name        string `json:"name"`
	Title       string `json:"title"`
	Description string `json:"description,omitempty"`
	Kind        Kind   `json:"kind"`
	// Format is a text's: email, uri, date or date-time.
	Format   string   `json:"format,omitempty"`
	Required bool     `json:"required,omitempty"`
	Choices  []Choice `json:"choices,omitempty"`
	Default  []string `json:"default,omitempty"`
	// Min and Max bound a number, the length of a text, or how many are chosen.
	Min *float64 `json:"min,omitempty"`
	Max *float64 `json:"max,omitempty"`
}

// Choice is a value that a field may have.
type Choice struct {
	Value string `json:"value"`
	Title string `json:"title"`
}

// Parse reads the params of elicitation/create.
func Parse(params json.RawMessage) (*Form, error) {
	given := gjson.ParseBytes(params)
	form := &Form{Message: given.Get("message").Str}
	if given.Get("mode").Str == "url" {
		address, err := url.Parse(given.Get("url").Str)
		if err != nil || address.Host == "" || address.Scheme != "https" && address.Scheme != "http" {
			return nil, errors.New("the elicitation's url is not an http or https URL")
		}
		form.URL = address.String()
		return form, nil
	}
	required := plain.Strings(given.Get("requestedSchema.required"))
	for name, schema := range given.Get("requestedSchema.properties").ForEach {
		field := parseField(name.Str, schema)
		field.Required = slices.Contains(required, name.Str)
		if slices.Contains(simpleKinds, field.Kind) {
			form.Fields = append(form.Fields, field)
		} else if field.Required {
			return nil, fmt.Errorf("the elicitation's field %q is of the type %q, which a form cannot hold", name.Str, field.Kind)
		}
	}
	return form, nil
}

// Arguments returns a field for each argument of a tool. One that an elicitation could not ask for is typed as [JSON].
func Arguments(inputSchema json.RawMessage) (fields []Field) {
	required := plain.Strings(gjson.GetBytes(inputSchema, "required"))
	for name, schema := range gjson.GetBytes(inputSchema, "properties").ForEach {
		field := parseField(name.Str, schema)
		typed := schema.Get("type").Exists() || schema.Get("anyOf.0.type").Exists()
		if !typed || !slices.Contains(simpleKinds, field.Kind) || field.Kind == Several && len(field.Choices) == 0 {
			field = Field{Name: name.Str, Description: field.Description, Kind: JSON}
		}
		field.Title, field.Required = name.Str, slices.Contains(required, name.Str)
		fields = append(fields, field)
	}
	return fields
}

func parseField(name string, schema gjson.Result) Field {
	field := Field{
		Name: name, Title: cmp.Or(schema.Get("title").Str, name), Description: schema.Get("description").Str,
		Kind: Text, Format: schema.Get("format").Str, Default: plain.Strings(schema.Get("default")),
	}
	// An optional field may have its type in a list, or in a branch, beside null.
	for _, kind := range slices.Backward(append(plain.Strings(schema.Get("type")), plain.Strings(schema.Get("anyOf.#.type"))...)) {
		if kind != "null" {
			field.Kind = Kind(kind)
		}
	}
	bound := func(path string) *float64 {
		if value := schema.Get(path); value.Type == gjson.Number {
			return &value.Num
		}
		return nil
	}
	field.Min, field.Max = bound("[minimum,minLength,minItems].0"), bound("[maximum,maxLength,maxItems].0")
	if field.Kind == Several {
		schema = schema.Get("items")
	}
	titles := plain.Strings(schema.Get("enumNames"))
	for i, value := range plain.Strings(schema.Get("enum")) {
		field.Choices = append(field.Choices, Choice{value, value})
		if i < len(titles) {
			field.Choices[i].Title = titles[i]
		}
	}
	for _, option := range schema.Get("[oneOf,anyOf].0").Array() {
		if value := option.Get("const"); value.Exists() {
			field.Choices = append(field.Choices, Choice{value.String(), cmp.Or(option.Get("title").Str, value.String())})
		}
	}
	return field
}
