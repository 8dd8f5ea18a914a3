package brain_test

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/google/go-cmp/cmp"

	"perch/internal/agent/brain"
	kit "perch/internal/testkit"
)

func respond(t *testing.T, key string, request brain.Request, handler http.HandlerFunc) (brain.Reply, error) {
	t.Helper()
	server := httptest.NewServer(handler)
	defer server.Close()
	return brain.OpenAI{Endpoint: brain.Endpoint{Name: "work", URL: server.URL + "/v1/chat/completions", Key: key}}.Respond(t.Context(), request, func(brain.Delta) {})
}

func stream(deltas ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/event-stream")
		for _, delta := range deltas {
			_, _ = fmt.Fprintf(w, "data: {\"choices\":[{\"delta\":%s}]}\n\n", delta)
		}
		_, _ = io.WriteString(w, "data: [DONE]\n\n")
	}
}

func TestParallelCallsStayApart(t *testing.T) {
	piece := func(fields, name, arguments string) string {
		return fmt.Sprintf(`{"tool_calls":[{%s"function":{"name":%q,"arguments":%q}}]}`, fields, name, arguments)
	}
	for name, deltas := range map[string][]string{
		"interleaved":  {piece(`"index":0,"id":"a",`, "f", `{"n"`), piece(`"index":1,"id":"b",`, "f", `{"n":2}`), piece(`"index":0,`, "", `:1}`)},
		"one index":    {piece(`"index":0,"id":"a",`, "f", `{"n":1}`), piece(`"index":0,"id":"b",`, "f", `{"n":2}`)},
		"no ids":       {piece("", "f", `{"n":`), piece("", "", `1}`), piece("", "f", `{"n":2}`)},
		"name repeats": {piece(`"id":"a",`, "f", `{"n":`), piece(`"id":"a",`, "f", `1}`), piece(`"id":"b",`, "f", `{"n":2}`)},
	} {
		reply, err := respond(t, "", brain.Request{}, stream(deltas...))
		kit.Must(t, err)
		var got []string
		for _, call := range reply.Calls {
			got = append(got, call.Name+call.Arguments)
		}
		if diff := cmp.Diff([]string{`f{"n":1}`, `f{"n":2}`}, got); diff != "" || reply.Calls[0].ID == reply.Calls[1].ID {
			t.Errorf("%s: %+v\n%s", name, reply.Calls, diff)
		}
	}
}

func TestTheRequestIsOneThatServersTake(t *testing.T) {
	t.Setenv("OPENAI_API_KEY", "ambient-key")
	request := brain.Request{
		Messages: []brain.Message{{Role: brain.Assistant, Reasoning: "hm", Replay: &brain.Replay{To: "work:", ReasoningField: "reasoning_content"}, Calls: []brain.Call{{ID: "a", Name: "f", Arguments: `{"title":"hal`}}}},
		Tools:    []brain.Tool{{Name: "f", Schema: []byte("{}")}},
	}
	reply, err := respond(t, "", request, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		kit.Contains(t, r.URL.Path+" "+string(body), "/v1/chat/completions {", `"arguments":"{}"`, `"reasoning_content":"hm"`)
		kit.Lacks(t, fmt.Sprint(r.Header), "ambient-key")
		stream(`{"reasoning_content":"so"}`, `{"content":"yes"}`)(w, r)
	})
	if err != nil || reply.Text != "yes" || reply.Reasoning != "so" {
		t.Errorf("got %+v, %v", reply, err)
	}
}

func TestFailuresNameTheBackendAndNoKey(t *testing.T) {
	refuse := func(status int, body string) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", "application/json")
			w.WriteHeader(status)
			_, _ = io.WriteString(w, body)
		}
	}
	_, err := respond(t, "sk-123", brain.Request{}, refuse(401, `{"error":{"message":"the key sk-123 is wrong"}}`))
	kit.Fails(t, err, "work", "the key [secret] is wrong", "401")
	_, err = respond(t, "", brain.Request{}, refuse(404, `{"error":"model not found"}`))
	kit.Fails(t, err, "work", "model not found")
	_, err = respond(t, "", brain.Request{}, refuse(200, `<html>`))
	kit.Fails(t, err, "work", "OpenAI-compatible")
	if _, err = respond(t, "", brain.Request{}, refuse(400, `{"error":{"code":"context_length_exceeded"}}`)); !errors.Is(err, brain.ErrTooLong) {
		t.Errorf("got %v", err)
	}
}

func TestAWholeAnswerIsTakenAndHalfOfOneIsNot(t *testing.T) {
	reply, err := respond(t, "", brain.Request{}, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_, _ = io.WriteString(w, `{"choices": [
			{"message": {"content": "whole", "tool_calls": [{"id": "a", "function": {"name": "f", "arguments": "{}"}}]}}]}`)
	})
	if err != nil || reply.Text != "whole" || len(reply.Calls) != 1 {
		t.Errorf("got %+v, %v", reply, err)
	}
	reply, err = respond(t, "", brain.Request{}, func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, `data: {"choices":[{"delta":{"content":"half"}}]}`+"\n\n")
	})
	if kit.Fails(t, err, "broke off"); reply.Text != "half" {
		t.Errorf("got %+v", reply)
	}
}
