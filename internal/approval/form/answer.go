package form

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"net/mail"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"
)

// Values are what the person typed or chose, by the fields' names. A field that is left empty has its default.
type Values map[string][]string

// Decline is the result of elicitation/create when the person says no.
func Decline() json.RawMessage { return json.RawMessage(`{"action":"decline"}`) }

// Cancel is the result when they put the question away.
func Cancel() json.RawMessage { return json.RawMessage(`{"action":"cancel"}`) }

// Accept is the result when they submit values. It fails if one of them is wrong.
func (f *Form) Accept(values Values) (json.RawMessage, error) {
	if f.URL != "" {
		return json.RawMessage(`{"action":"accept"}`), nil
	}
	content, err := values.Object(f.Fields)
	if err != nil {
		return nil, err
	}
	return json.Marshal(map[string]any{"action": "accept", "content": content})
}

// Object checks the values, and returns a JSON object of those fields that have one.
func (v Values) Object(fields []Field) (json.RawMessage, error) {
	object := map[string]any{}
	for _, field := range fields {
		value, err := field.Read(v[field.Name])
		if err != nil {
			return nil, err
		}
		if value != nil {
			object[field.Name] = value
		}
	}
	return json.Marshal(object)
}

// Read checks what was typed into a field, and returns its value, or nil if it has none.
func (f Field) Read(typed []string) (any, error) {
	typed = slices.DeleteFunc(slices.Clone(typed), func(text string) bool { return strings.TrimSpace(text) == "" })
	if len(typed) == 0 {
		typed = slices.Clone(f.Default)
	}
	switch {
	case len(typed) == 0 && f.Required:
		return nil, f.wrong("is required")
	case len(typed) == 0:
		return nil, nil
	case len(typed) > 1 && f.Kind != Several:
		return nil, f.wrong("takes one value")
	}
	for i := 0; i < len(typed) && len(f.Choices) > 0; i++ {
		var known bool
		if typed[i], known = f.choose(typed[i]); !known {
			return nil, f.wrong("must be one of the choices")
		}
	}
	switch text := strings.TrimSpace(typed[0]); f.Kind {
	case Several:
		return typed, f.bounded(float64(len(typed)), " choices")
	case Switch:
		truth, known := map[string]bool{"true": true, "yes": true, "y": true, "on": true, "false": false, "no": false, "n": false, "off": false}[strings.ToLower(text)]
		if !known {
			return nil, f.wrong("must be yes or no")
		}
		return truth, nil
	case JSON:
		if !json.Valid([]byte(typed[0])) {
			return nil, fmt.Errorf("`%s` must be JSON, such as `[\"a\", \"b\"]` or `{\"key\": 1}`", f.Name)
		}
		return json.RawMessage(typed[0]), nil
	case Integer:
		whole, err := strconv.ParseInt(text, 10, 64)
		if err != nil {
			return nil, f.wrong("must be a whole number")
		}
		return whole, f.bounded(float64(whole), "")
	case Number:
		number, err := strconv.ParseFloat(text, 64)
		if err != nil || math.IsNaN(number) || math.IsInf(number, 0) {
			return nil, f.wrong("must be a number, such as 1.5")
		}
		return number, f.bounded(number, "")
	}
	if wanted := misfit(f.Format, typed[0]); wanted != "" {
		return nil, f.wrong("must be " + wanted)
	}
	return typed[0], f.bounded(float64(utf8.RuneCountInString(typed[0])), " characters")
}

// choose finds a choice by its value, its title or its number.
func (f Field) choose(typed string) (value string, known bool) {
	trimmed := strings.TrimSpace(typed)
	i := slices.IndexFunc(f.Choices, func(c Choice) bool { return c.Value == typed })
	if i < 0 {
		i = slices.IndexFunc(f.Choices, func(c Choice) bool { return strings.EqualFold(c.Value, trimmed) || strings.EqualFold(c.Title, trimmed) })
	}
	if number, err := strconv.Atoi(trimmed); i < 0 && err == nil && f.Kind != Integer && f.Kind != Number {
		i = number - 1
	}
	if i < 0 || i >= len(f.Choices) {
		return "", false
	}
	return f.Choices[i].Value, true
}

func (f Field) bounded(size float64, unit string) error {
	switch {
	case f.Min != nil && size < *f.Min:
		return f.wrong(fmt.Sprintf("must be at least %v%s", *f.Min, unit))
	case f.Max != nil && size > *f.Max:
		return f.wrong(fmt.Sprintf("must be at most %v%s", *f.Max, unit))
	}
	return nil
}

func (f Field) wrong(problem string) error { return errors.New(f.Title + " " + problem) }

// misfit says what a text of a format looks like, if text does not.
func misfit(format, text string) string {
	switch format {
	case "email":
		if address, err := mail.ParseAddress(text); err != nil || address.Address != text {
			return "an email address"
		}
	case "uri":
		if address, err := url.Parse(text); err != nil || address.Scheme == "" {
			return "a URL, such as https://example.com"
		}
	case "date":
		if _, err := time.Parse(time.DateOnly, text); err != nil {
			return "a date, such as 2030-01-31"
		}
	case "date-time":
		if _, err := time.Parse(time.RFC3339, text); err != nil {
			return "a date and time, such as 2030-01-31T09:30:00Z"
		}
	}
	return ""
}
