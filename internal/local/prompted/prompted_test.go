package prompted_test

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"

	"perch/internal/local/chat"
	"perch/internal/local/prompted"
	kit "perch/internal/testkit"
)

// plainModel says free when it is free to, and bound under a schema, a byte at a time.
type plainModel struct {
	free, bound string
	requests    []chat.Request
}

func (m *plainModel) Chat(ctx context.Context, request chat.Request, emit func(chat.Delta)) (chat.Outcome, error) {
	m.requests = append(m.requests, request)
	reply := m.free
	if request.Schema != nil {
		reply = m.bound
	}
	for _, r := range reply {
		emit(chat.Delta{Text: string(r)})
		if ctx.Err() != nil {
			break
		}
	}
	return chat.Outcome{}, ctx.Err()
}

var withTools = chat.Request{
	Messages: []chat.Message{{Role: chat.System, Text: "Be brief."}, {Role: chat.User, Text: "Go."}},
	Tools: []chat.Tool{
		{Name: "read", Description: "Reads a file. At length.", Parameters: []byte(`{"properties":{"head":{},"path":{"type":"string"}},"required":["path"]}`)},
		{Name: "clock"},
	},
}

func ask(t *testing.T, model *plainModel, request chat.Request) (said string, outcome chat.Outcome) {
	t.Helper()
	outcome, err := prompted.Model{Plain: model}.Chat(t.Context(), request, func(delta chat.Delta) {
		said += delta.Text
		if delta.Call != nil {
			said += "CALL " + delta.Call.Name + delta.Call.Arguments
		}
	})
	kit.Must(t, err)
	return said, outcome
}

func TestAnAnswerPassesAndACallIsMadeUnderTheSchema(t *testing.T) {
	const call = `CALL read{"path":"a"}`
	for free, want := range map[string]string{
		"Hello.": "Hello.", `{"tools": 1}`: `{"tools": 1}`, "```go\nx\n```": "```go\nx\n```", "{": "{",
		`{"tool": "made_up"}`: call, " {\n \"tool\"": call, "```json\n{\"tool\":": call, "<tool_call>": call,
	} {
		if got, _ := ask(t, &plainModel{free: free, bound: `{"tool":"read","arguments":{"path":"a"}}`}, withTools); got != want {
			t.Errorf("%q became %q, want %q", free, got, want)
		}
	}
}

func TestTheModelIsToldOfEveryToolAndBoundToThem(t *testing.T) {
	model, request := &plainModel{bound: `{"tool":"read","argum`}, withTools
	request.MustCall = true
	if said, outcome := ask(t, model, request); said != "" || !outcome.CutOff {
		t.Errorf("a call that was cut off gave %q, %+v", said, outcome)
	}
	sent := model.requests[0]
	kit.Contains(t, sent.Messages[0].Text, "Be brief.", "- read(path, head?): Reads a file\n", "- clock()")

	var schema jsonschema.Schema
	kit.Must(t, json.Unmarshal(sent.Schema, &schema))
	resolved, err := schema.Resolve(nil)
	kit.Must(t, err)
	for call, valid := range map[string]bool{
		`{"tool":"read","arguments":{"path":"a"}}`: true, `{"tool":"clock","arguments":{}}`: true,
		`{"tool":"read","arguments":{}}`: false, `{"tool":"other","arguments":{}}`: false,
	} {
		var value any
		_ = json.Unmarshal([]byte(call), &value)
		if (resolved.Validate(value) == nil) != valid {
			t.Errorf("%s: valid should be %t", call, valid)
		}
	}
}

func TestResultsReachTheModelAsPlainMessages(t *testing.T) {
	model, request := &plainModel{free: "ok"}, withTools
	request.Messages = append(request.Messages[:2:2],
		chat.Message{Role: chat.Assistant, Calls: []chat.Call{{ID: "1", Name: "clock", Arguments: "{}"}, {ID: "2", Name: "read", Arguments: "{}"}}},
		chat.Message{Role: chat.ToolRole, CallID: "1", Text: "noon"}, chat.Message{Role: chat.ToolRole, CallID: "2", Text: "PELICAN"})
	ask(t, model, request)
	request.Tools = nil
	ask(t, model, request)
	for i, sent := range model.requests {
		if last := sent.Messages[len(sent.Messages)-1]; last.Role != chat.User || !strings.HasSuffix(last.Text, "Result of clock:\nnoon\n\nResult of read:\nPELICAN") || sent.Tools != nil {
			t.Errorf("request %d ends in %+v", i, last)
		}
	}
	kit.Lacks(t, fmt.Sprint(model.requests[1].Messages), `{"tool"`, chat.Assistant)
}
