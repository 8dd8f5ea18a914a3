package openai_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/tidwall/gjson"

	"perch/internal/llm"
	"perch/internal/llm/openai"
	"perch/internal/llm/remote"
	kit "perch/internal/testkit"
	"perch/internal/testkit/llmtest"
)

func TestAServerThatRefusesNotToThinkStillAnswers(t *testing.T) {
	for refusal, own := range map[string]llm.Effort{
		"Unrecognized request argument supplied: reasoning_effort": "",
		"This model only works in thinking mode.":                  "low",
	} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			if gjson.GetBytes(body, "reasoning_effort").Str != string(own) {
				http.Error(w, `{"error":{"message":"`+refusal+`"}}`, http.StatusBadRequest)
				return
			}
			w.Header().Set("Content-Type", "text/event-stream")
			_, _ = io.WriteString(w, `data: {"choices":[{"delta":{"content":"done"},"finish_reason":"stop"}]}`+"\n\ndata: [DONE]\n\n")
		}))
		t.Cleanup(server.Close)
		client, request := openai.Client{Endpoint: remote.Endpoint{URL: server.URL + "/v1", Effort: own}}, llmtest.Asking("hi")
		request.Effort = llm.NoThinking
		if reply, err := client.Chat(t.Context(), request, llm.Discard); err != nil || reply.Text != "done" {
			t.Errorf("after %q: got %+v, %v", refusal, reply, err)
		}
		request.Effort = "high" // any other effort was the person's choice, so they hear of its refusal
		_, err := client.Chat(t.Context(), request, llm.Discard)
		kit.Fails(t, err, refusal)
	}
}
