package openai

import (
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"strings"

	"perch/internal/llm"
	"perch/internal/llm/codec"

	"github.com/tidwall/gjson"
)

// callAssembler joins the streamed pieces of tool calls. Servers differ: some
// give parallel calls one index, some give no ids, and some repeat the name.
type callAssembler struct {
	calls   []*partialCall
	byIndex map[int64]*partialCall
	size    int
}

type partialCall struct {
	id, name  string
	arguments strings.Builder
	signature json.RawMessage
}

func (a *callAssembler) add(piece gjson.Result) {
	index, id, name := piece.Get("index").Int(), piece.Get("id").Str, piece.Get("function.name").Str
	arguments := piece.Get("function.arguments")
	more := arguments.Str
	if arguments.IsObject() {
		more = arguments.Raw
	}
	call := a.byIndex[index]
	for _, earlier := range a.calls {
		if id != "" && earlier.id == id && call != nil && call.id != id {
			call = earlier // interleaved under one index
		}
	}
	if call == nil || call.endsBefore(id, name, more) {
		if a.byIndex == nil {
			a.byIndex = map[int64]*partialCall{}
		}
		call = &partialCall{id: id}
		a.calls = append(a.calls, call)
		a.size += codec.PartSize + len(id) + len(name)
	}
	a.byIndex[index] = call
	call.name = cmp.Or(call.name, name)
	call.arguments.WriteString(more)
	a.size += len(more)
	if signature := piece.Get("extra_content"); signature.IsObject() {
		call.signature = json.RawMessage(signature.Raw)
	}
}

// endsBefore reports whether a piece belongs to the next call.
func (c *partialCall) endsBefore(id, name, arguments string) bool {
	if name == "" {
		return false
	}
	otherName := c.name != "" && name != c.name
	otherID := id != "" && c.id != "" && id != c.id
	if otherName || otherID {
		return true
	}
	// The same name again: the next call, if it opens afresh and this one is whole.
	opensObject := strings.HasPrefix(strings.TrimLeft(arguments, ` "`), "{")
	onlyName := id == "" && c.id == "" && arguments == ""
	return (opensObject || onlyName) && llm.IsObject(c.arguments.String())
}

// whole returns the calls, and their signatures if any has one.
func (a *callAssembler) whole() (calls []llm.Call, signatures []json.RawMessage) {
	signed := false
	taken := map[string]bool{"": true}
	for _, call := range a.calls {
		for _, arguments := range splitArguments(call.arguments.String()) {
			id := call.id
			if taken[id] {
				id = llm.NewCallID()
			}
			taken[id] = true
			calls = append(calls, llm.Call{ID: id, Name: call.name, Arguments: arguments})
			signatures = append(signatures, call.signature)
			signed = signed || call.signature != nil
		}
	}
	if !signed {
		return calls, nil
	}
	return calls, signatures
}

// splitArguments returns the arguments of each call that text holds: a server may run several
// together, open one with an empty object, or encode it twice. What it cannot read stays as it is.
func splitArguments(text string) (each []string) {
	if twice := gjson.Parse(text); twice.Type == gjson.String && llm.IsObject(twice.Str) {
		return []string{twice.Str}
	}
	decoder := json.NewDecoder(strings.NewReader(text))
	for {
		var arguments json.RawMessage
		switch err := decoder.Decode(&arguments); {
		case errors.Is(err, io.EOF) && len(each) > 0:
			return each
		case err != nil || arguments[0] != '{':
			return []string{text}
		case len(each) == 1 && each[0] == "{}":
			each = nil
		}
		each = append(each, string(arguments))
	}
}
