package brain_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/tidwall/gjson"

	"perch/internal/agent/brain"
	"perch/internal/llm"
	kit "perch/internal/testkit"
)

// longRequest has every kind of message, in the orders that a stop and a crash leave.
func longRequest(t *testing.T) brain.Request {
	thought := &llm.Replay{To: "work:Anthropic"}
	thought.Blocks = append(thought.Blocks, []byte(`{"type":"thinking","thinking":"hm","signature":"sig"}`))
	return brain.Request{
		System: "Be brief.", Tools: []llm.Tool{{Name: "f", Schema: []byte(`{"type":"object","properties":{}}`)}},
		Messages: []llm.Message{
			{Role: llm.User, Text: "never answered"},
			{Role: llm.User, Images: pixel(t)},
			{Role: llm.Assistant, Text: "\n", Replay: thought, Calls: []llm.Call{{ID: "a", Name: "f", Arguments: "{}"}, {ID: "b", Name: "f", Arguments: "{"}}},
			{Role: llm.ToolRole, CallID: "a", Images: pixel(t)},
			{Role: llm.ToolRole, CallID: "b", IsError: true},
			{Role: llm.User, Text: "go on"},
		},
	}
}

func TestMessagesStandInTheOrderThatEachAPIDemands(t *testing.T) {
	script := kit.NewBrain(t)
	sent := func(wrap func(brain.Endpoint) brain.Brain, path string) string {
		_, err := wrap(brain.Endpoint{Name: "work", URL: script.URL, Model: "Anthropic"}).Respond(t.Context(), longRequest(t), ignore)
		kit.Must(t, err)
		return gjson.Get(lastRequest(script)(), path).Raw
	}
	kit.Contains(t, sent(anthropic, `messages.#.[role,content.#.type]`),
		`[["user",["text","image"]],["assistant",["thinking","tool_use","tool_use"]],["user",["tool_result","tool_result","text"]]]`)
	kit.Contains(t, sent(anthropic, `[system.0.cache_control.type,messages.2.content.2.cache_control.type]`), `["ephemeral","ephemeral"]`)
	kit.Contains(t, sent(openAI, `messages.#.role`), `["system","user","user","assistant","tool","tool","user","user"]`)
}

func events(all ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		for _, event := range all {
			_, _ = fmt.Fprintf(w, "event: x\r\ndata: %s\r\n\r\n", event)
		}
	}
}

func block(index int, start string, deltas ...string) (all []string) {
	all = append(all, fmt.Sprintf(`{"type":"content_block_start","index":%d,"content_block":%s}`, index, start))
	for _, delta := range deltas {
		all = append(all, fmt.Sprintf(`{"type":"content_block_delta","index":%d,"delta":%s}`, index, delta))
	}
	return append(all, `{"type":"ping"}`)
}

func thinkingThenCalls(stop string) http.HandlerFunc {
	all := []string{`{"type":"message_start","message":{"usage":{"input_tokens":1,"cache_read_input_tokens":20,"cache_creation_input_tokens":300}}}`}
	all = append(all, block(0, `{"type":"thinking","thinking":""}`, `{"thinking":"h"}`, `{"thinking":"m"}`, `{"signature":"sig"}`)...)
	all = append(all, block(1, `{"type":"redacted_thinking","data":"opaque"}`)...)
	all = append(all, block(2, `{"type":"tool_use","id":"a","name":"f","input":{}}`, `{"partial_json":"{\"n\":"}`, `{"partial_json":"1}"}`)...)
	all = append(all, block(3, `{"type":"tool_use","id":"b","name":"f","input":{}}`)...)
	return events(append(all, `{"type":"message_delta","delta":{"stop_reason":"`+stop+`"},"usage":{"output_tokens":7}}`)...)
}

func TestAnAnthropicStream(t *testing.T) {
	for stop, lastArguments := range map[string]string{"tool_use": "{}", "max_tokens": ""} {
		var h heard
		reply, err := serve(t, anthropic, thinkingThenCalls(stop)).Respond(t.Context(), asking("hi"), h.emit)
		kit.Must(t, err)
		reply.Replay = nil
		want := brain.Reply{
			Message: llm.Message{Role: llm.Assistant, Reasoning: "hm", Calls: []llm.Call{{ID: "a", Name: "f", Arguments: `{"n":1}`}, {ID: "b", Name: "f", Arguments: lastArguments}}},
			CutOff:  stop == "max_tokens", Usage: brain.Usage{PromptTokens: 321, CachedTokens: 20, AnswerTokens: 7},
		}
		if diff := cmp.Diff(want, reply); diff != "" || h.reasoning != "hm" {
			t.Error(stop, h, diff)
		}
	}
}

func TestReasoningGoesBackToItsProviderAlone(t *testing.T) {
	const call = `{"tool_calls":[{"id":"a","function":{"name":"f","arguments":"{}"}%s}]}`
	for _, c := range []struct {
		wrap   func(brain.Endpoint) brain.Brain
		answer http.HandlerFunc
		echoed string
	}{
		{anthropic, thinkingThenCalls("tool_use"), `[{"signature":"sig","thinking":"hm","type":"thinking"},{"type":"redacted_thinking","data":"opaque"},{`},
		{openAI, stream(`{"reasoning_content":"h"}`, `{"reasoning_content":"m"}`, fmt.Sprintf(call, "")), `"reasoning_content":"hm"`},
		{openAI, stream(`{"reasoning":"hm"}`, `{"content":"yes"}`), `"reasoning":"hm"`},
		{openAI, stream(fmt.Sprintf(call, `,"extra_content":{"google":{"thought_signature":"sig"}}`)), `"extra_content":{"google":{"thought_signature":"sig"}}`},
		{
			openAI, stream(`{"reasoning_details":[{"type":"reasoning.text","index":0,"text":"h"}]}`, `{"reasoning_details":[{"type":"reasoning.text","index":0,"text":"m","signature":"sig"}]}`, `{"content":"yes"}`),
			`"reasoning_details":[{"index":0,"signature":"sig","text":"hm","type":"reasoning.text"}]`,
		},
	} {
		var bodies []string
		b := serve(t, c.wrap, recording(&bodies, c.answer))
		request := asking("hi")
		reply, err := b.Respond(t.Context(), request, ignore)
		kit.Must(t, err)
		request.Messages = append(request.Messages, reply.Message)
		_, _ = b.Respond(t.Context(), request, ignore)
		reply.Replay.To = "another:m"
		_, _ = b.Respond(t.Context(), request, ignore)
		kit.Contains(t, bodies[1], c.echoed)
		if strings.Contains(bodies[2], `"hm"`) || strings.Contains(bodies[2], "sig") {
			t.Errorf("another provider got %s", bodies[2])
		}
	}
}

func TestAModelThatIsNotToThinkIsToldSo(t *testing.T) {
	script := kit.NewBrain(t)
	for _, c := range []struct {
		reasoning string
		maxTokens int
		want      string
	}{
		{"", 0, ""}, {"none", 0, "disabled"}, {"", 32, "disabled"}, {"high", 32, "disabled"}, {"high", 0, "adaptive"}, {"2048", 0, "enabled"},
	} {
		request := asking("hi")
		request.MaxTokens = c.maxTokens
		_, err := anthropic(brain.Endpoint{URL: script.URL, Reasoning: c.reasoning}).Respond(t.Context(), request, ignore)
		kit.Must(t, err)
		if got := gjson.Get(lastRequest(script)(), "thinking.type").Str; got != c.want {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}

func TestAReplyThatWasCutOffInItsThinkingIsNotSentBack(t *testing.T) {
	var bodies []string
	request := asking("hi")
	thought := &llm.Replay{To: "work:m", Blocks: []json.RawMessage{[]byte(`{"type":"thinking","thinking":"hm","signature":"sig"}`)}}
	request.Messages = append(request.Messages, llm.Message{Role: llm.Assistant, Replay: thought}, llm.Message{Role: llm.User, Text: "go on"})
	_, err := serve(t, anthropic, recording(&bodies, fine)).Respond(t.Context(), request, ignore)
	kit.Must(t, err)
	kit.Lacks(t, bodies[0], "assistant")
}

func TestModelsAreListedPageByPage(t *testing.T) {
	pages := map[string]string{
		"/v1/models":            `{"data":[{"id":"a"},{"id":"b"}],"has_more":true,"last_id":"b"}`,
		"/v1/models?after_id=b": `{"data":[{"id":"c"}],"has_more":true,"last_id":"c"}`,
		"/v1/models?after_id=c": `{"data":[{"id":"c"}],"has_more":true,"last_id":"c"}`, // as if it had no cursor
	}
	b := serve(t, anthropic, func(w http.ResponseWriter, r *http.Request) { refuse(200, pages[r.URL.String()])(w, r) })
	if ids, err := b.(brain.Anthropic).Models(t.Context()); err != nil || strings.Join(ids, " ") != "a b c" {
		t.Errorf("got %q, %v", ids, err)
	}
}
