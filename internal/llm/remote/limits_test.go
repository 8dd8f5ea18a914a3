package remote_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"perch/internal/llm"
	"perch/internal/llm/remote"
	"perch/internal/testkit/llmtest"
)

// inBoth is one event of both APIs at once.
func inBoth(openAIDelta, anthropicDelta string) string {
	return `{"choices":[{"delta":` + openAIDelta + `}],"type":"content_block_delta","index":0,"delta":` + anthropicDelta + `}`
}

func opening(kind string) string {
	return `{"type":"content_block_start","index":0,"content_block":{"type":"` + kind + `"}}`
}

func forEachAPI(t *testing.T, name string, handler http.HandlerFunc, test func(*testing.T, func(remote.Endpoint) llm.Model, remote.Endpoint)) {
	for api, client := range map[string]func(remote.Endpoint) llm.Model{"OpenAI": openAI, "Anthropic": messages} {
		t.Run(name+" from "+api, func(t *testing.T) {
			t.Parallel()
			test(t, client, llmtest.Serve(t, handler))
		})
	}
}

func TestAnEndlessReplyEndsAtTheLimit(t *testing.T) {
	words := `"` + strings.Repeat("世界", 5000) + `"`
	for name, handler := range map[string]http.HandlerFunc{
		"text":      llmtest.Endless(0, inBoth(`{"content":`+words+`}`, `{"text":`+words+`}`), opening("text")),
		"reasoning": llmtest.Endless(0, inBoth(`{"reasoning":`+words+`}`, `{"thinking":`+words+`}`), opening("thinking")),
		"arguments": llmtest.Endless(0, inBoth(`{"tool_calls":[{"function":{"arguments":`+words+`}}]}`, `{"partial_json":`+words+`}`), opening("tool_use")),
		"calls": llmtest.Endless(0, `{"choices":[{"delta":{"tool_calls":[{"function":{"name":"f","arguments":"{}"}}]}}],`+
			`"type":"content_block_start","content_block":{"type":"tool_use"}}`),
	} {
		forEachAPI(t, name, handler, func(t *testing.T, client func(remote.Endpoint) llm.Model, e remote.Endpoint) {
			llmtest.Floods(t, client(e))
		})
	}
}

func TestTheTimeOutCountsFromTheLastProgress(t *testing.T) {
	letters := []string{opening("text")}
	for _, letter := range "abcdef" {
		letters = append(letters, inBoth(fmt.Sprintf(`{"content":"%c"}`, letter), fmt.Sprintf(`{"text":"%c"}`, letter)))
	}
	signs := ": ping\n\ndata: {\"type\":\"ping\"}\n\ndata: " + inBoth(`{"content":"","tool_calls":[{"function":{"arguments":""}}]}`, `{"text":""}`)
	forEachAPI(t, "signs of life", llmtest.Endless(llmtest.Patience/4, signs, letters...), func(t *testing.T, client func(remote.Endpoint) llm.Model, e remote.Endpoint) {
		e.Timeout = llmtest.Patience
		llmtest.Stalls(t, client(e))
	})
}
