package brain

import (
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/tidwall/gjson"
)

// NewCallID returns an id for a call that has none of its own.
func NewCallID() string { return "call_" + rand.Text()[:12] }

// IsObject reports whether text is one whole JSON object, as arguments must be.
func IsObject(text string) bool {
	return strings.HasPrefix(strings.TrimSpace(text), "{") && json.Valid([]byte(text))
}

// wireArguments are a call's arguments for a request. Some servers fail for good on any that were cut off.
func (c Call) wireArguments() string {
	if IsObject(c.Arguments) {
		return c.Arguments
	}
	return "{}"
}

// wireID returns an id that every provider takes, whichever made it.
func wireID(id string) string {
	if id != "" && len(id) <= 40 && !strings.ContainsFunc(id, isIllegal) {
		return id
	}
	sum := sha256.Sum256([]byte(id))
	return fmt.Sprintf("call_%x", sum[:12])
}

// isIllegal reports whether some provider refuses a character in a name or an id.
func isIllegal(r rune) bool {
	return r != '_' && r != '-' && (r < '0' || r > '9') && (r < 'a' || r > 'z') && (r < 'A' || r > 'Z')
}

// callAssembler joins the streamed pieces of tool calls. Servers differ: some
// give parallel calls one index, some give no ids, and some repeat the name.
type callAssembler struct {
	calls   []*partialCall
	byIndex map[int64]*partialCall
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
		if call != nil {
			name = cmp.Or(name, call.name)
		}
		call = &partialCall{id: id}
		a.calls = append(a.calls, call)
	}
	a.byIndex[index], call.name = call, cmp.Or(call.name, name)
	call.arguments.WriteString(more)
	if signature := piece.Get("extra_content"); signature.IsObject() {
		call.signature = json.RawMessage(signature.Raw)
	}
}

// endsBefore reports whether a piece belongs to the next call.
func (c *partialCall) endsBefore(id, name, arguments string) bool {
	switch {
	case name != "" && c.name != "" && name != c.name, name != "" && id != "" && c.id != "" && id != c.id:
		return true
	case strings.HasPrefix(strings.TrimSpace(arguments), "{"), name != "" && id == "" && arguments == "" && c.id == "":
		return IsObject(c.arguments.String())
	}
	return false
}

// whole returns the calls, and their signatures if any has one.
func (a *callAssembler) whole() (calls []Call, signatures []json.RawMessage) {
	signed := false
	for _, call := range a.calls {
		arguments := call.arguments.String()
		if twice := gjson.Parse(arguments); twice.Type == gjson.String && IsObject(twice.Str) {
			arguments = twice.Str // encoded twice
		}
		calls = append(calls, Call{ID: cmp.Or(call.id, NewCallID()), Name: call.name, Arguments: arguments})
		signatures, signed = append(signatures, call.signature), signed || call.signature != nil
	}
	if !signed {
		return calls, nil
	}
	return calls, signatures
}
