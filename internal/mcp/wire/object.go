package wire

import (
	"encoding/json"
	"slices"
	"strings"
	"unsafe"

	"github.com/tidwall/gjson"
)

// Object is a JSON object whose members stay as they were written, in their
// order. Its methods leave their receiver unchanged.
type Object []member

type member struct {
	name  string
	value json.RawMessage
}

// View reads valid JSON without copying it, so raw must not change afterwards.
func View(raw []byte) gjson.Result {
	return gjson.Parse(unsafe.String(unsafe.SliceData(raw), len(raw)))
}

// Raw is the JSON of a value, not copied. It is nil for one that does not exist.
func Raw(value gjson.Result) json.RawMessage {
	if value.Raw == "" {
		return nil
	}
	return unsafe.Slice(unsafe.StringData(value.Raw), len(value.Raw))
}

// ObjectOf splits valid JSON into its members. It returns nil for what is not an object.
func ObjectOf(raw []byte) (o Object) {
	if value := View(raw); value.IsObject() {
		o = make(Object, 0, 4)
		for name, inner := range value.ForEach {
			o = append(o, member{name.Str, Raw(inner)})
		}
	}
	return o
}

// Get returns a member's JSON, or nil.
func (o Object) Get(name string) json.RawMessage {
	for _, m := range slices.Backward(o) {
		if m.name == name {
			return m.value
		}
	}
	return nil
}

// Text returns a member that is a string, or "". It is a copy, so keeping it does not keep the whole message in memory.
func (o Object) Text(name string) string { return strings.Clone(View(o.Get(name)).Str) }

// Inner returns a member that is an object.
func (o Object) Inner(name string) Object { return ObjectOf(o.Get(name)) }

// Without drops members, in any letter case: some decoders ignore it, and would
// take "Name" for the "name" that perch has checked.
func (o Object) Without(names ...string) Object {
	kept := make(Object, 0, len(o)+1)
	for _, m := range o {
		if !slices.ContainsFunc(names, func(name string) bool { return strings.EqualFold(name, m.name) }) {
			kept = append(kept, m)
		}
	}
	return kept
}

// With sets a member to what [Encode] makes of value.
func (o Object) With(name string, value any) Object {
	return append(o.Without(name), member{name, Encode(value)})
}

// Default is [Object.With], unless the member exists.
func (o Object) Default(name string, value any) Object {
	if o.Get(name) != nil {
		return o
	}
	return append(slices.Clip(o), member{name, Encode(value)})
}

// JSON joins the members.
func (o Object) JSON() json.RawMessage {
	size := 2
	for _, m := range o {
		size += len(m.name) + len(m.value) + len(`"":,`)
	}
	out := append(make([]byte, 0, size), '{')
	for i, m := range o {
		if i > 0 {
			out = append(out, ',')
		}
		out = append(append(gjson.AppendJSONString(out, m.name), ':'), m.value...)
	}
	return append(out, '}')
}

// MarshalJSON implements [json.Marshaler].
func (o Object) MarshalJSON() ([]byte, error) { return o.JSON(), nil }

// Encode returns the JSON of one of perch's own values. Raw JSON stays as it is.
func Encode(value any) json.RawMessage {
	switch value := value.(type) {
	case json.RawMessage:
		if value != nil {
			return value
		}
	case Object:
		return value.JSON()
	case string:
		return gjson.AppendJSONString(nil, value)
	}
	encoded, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return encoded
}

// Array joins JSON values into an array, without checking or changing them.
func Array(values []json.RawMessage) json.RawMessage {
	out := []byte{'['}
	for i, value := range values {
		if i > 0 {
			out = append(out, ',')
		}
		out = append(out, value...)
	}
	return append(out, ']')
}
