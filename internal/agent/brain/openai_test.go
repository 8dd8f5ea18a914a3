package brain_test

import (
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"strings"
	"testing"

	"perch/internal/agent/brain"
	"perch/internal/llm"
	kit "perch/internal/testkit"
)

func stream(deltas ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		for _, delta := range deltas {
			_, _ = fmt.Fprintf(w, "data: {\"choices\":[{\"delta\":%s}]}\n\n", delta)
		}
		_, _ = io.WriteString(w, "data: [DONE]\n\n")
	}
}

func piece(fields, name, arguments string) string {
	return fmt.Sprintf(`{"tool_calls":[{%s"function":{"name":%s,"arguments":%s}}]}`, fields, kit.JSON(name), kit.JSON(arguments))
}

// told writes out a reply's calls, and checks that each has an id of its own.
func told(t *testing.T, reply brain.Reply) (calls string) {
	t.Helper()
	ids := map[string]bool{"": true}
	for _, call := range reply.Calls {
		calls += call.Name + call.Arguments
		if ids[call.ID] {
			t.Errorf("the id %q is no use in %+v", call.ID, reply.Calls)
		}
		ids[call.ID] = true
	}
	return calls
}

func TestParallelCallsStayApart(t *testing.T) {
	for name, deltas := range map[string][]string{
		"interleaved":       {piece(`"index":0,"id":"a",`, "f", `{"n"`), piece(`"index":1,"id":"b",`, "f", `{"n":2}`), piece(`"index":0,`, "", `:1}`)},
		"interleaved by id": {piece(`"id":"a",`, "f", `{"n"`), piece(`"id":"b",`, "f", `{"n":2}`), piece(`"id":"a",`, "", `:1}`)},
		"one index":         {piece(`"index":0,"id":"a",`, "f", `{"n":1}`), piece(`"index":0,"id":"b",`, "f", `{"n":2}`)},
		"one id":            {piece(`"index":0,"id":"a",`, "f", `{"n":1}`), piece(`"index":1,"id":"a",`, "f", `{"n":2}`)},
		"no ids":            {piece("", "f", `{"n":`), piece("", "", `1}`), piece("", "f", `{"n":2}`)},
		"one name":          {piece("", "f", `{"n":1}`), piece("", "", `{"n":2}`)},
		"glued":             {piece(`"id":"a",`, "f", `{"n":1}{"n":2}`)},
		"name repeats":      {piece(`"id":"a",`, "f", `{"n":`), piece(`"id":"a",`, "f", `1}`), piece(`"id":"b",`, "f", `{"n":2}`)},
		"an id a piece":     {piece(`"id":"a",`, "f", `{"n":`), piece(`"id":"x",`, "", `1}`), piece(`"id":"b",`, "f", `{"n":2}`)},
		"an empty start":    {piece(`"id":"a",`, "f", `{}`), piece("", "", `{"n":1}`), piece(`"id":"b",`, "f", `{"n":2}`)},
		"objects":           {`{"tool_calls":[{"function":{"name":"f","arguments":{"n":1}}},{"function":{"name":"f","arguments":"\"{\\\"n\\\":2}\""}}]}`},
	} {
		if reply, err := serve(t, openAI, stream(deltas...)).Respond(t.Context(), asking("hi"), ignore); err != nil || told(t, reply) != `f{"n":1}f{"n":2}` {
			t.Errorf("%s: %+v, %v", name, reply.Calls, err)
		}
	}
}

// However a server cuts up and labels its calls, they arrive as the model wrote them.
func FuzzStreamedCalls(f *testing.F) {
	for seed := range uint64(32) {
		f.Add(seed, `a "}{" é\`)
	}
	var deltas []string
	b := serve(f, openAI, func(w http.ResponseWriter, r *http.Request) { stream(deltas...)(w, r) })
	f.Fuzz(func(t *testing.T, seed uint64, text string) {
		random, want := rand.New(rand.NewPCG(seed, 0)), ""
		indexed, identified, renamed, nameFirst := seed&1 > 0, seed&2 > 0, seed&4 > 0, seed&8 > 0
		deltas = nil
		for i := range 1 + random.IntN(4) {
			name, arguments := []string{"f", "g"}[random.IntN(2)], []rune(kit.JSON(map[string]any{text: map[string]string{"": text}}))
			want += name + string(arguments)
			var fields, label string
			if indexed {
				fields = fmt.Sprintf(`"index":%d,`, i)
			}
			if identified {
				label = fmt.Sprintf(`"id":"c%d",`, i)
			}
			size := 1
			if nameFirst {
				size = 0
			}
			for ; len(arguments) > 0; size = 1 + random.IntN(len(arguments)+1) {
				size = min(size, len(arguments))
				deltas = append(deltas, piece(fields+label, name, string(arguments[:size])))
				arguments = arguments[size:]
				if !renamed {
					name, label = "", ""
				}
			}
		}
		if reply, err := b.Respond(t.Context(), asking("hi"), ignore); err != nil || told(t, reply) != want {
			t.Errorf("%s\ngave %+v, %v", strings.Join(deltas, "\n"), reply.Calls, err)
		}
	})
}

// No stream makes a brain panic, lose what it has shown, or return calls with an error.
func FuzzStreams(f *testing.F) {
	f.Add("data: {\"choices\":[{\"delta\":{\"content\":\"<think>a</think>b<tool_call>{\",\"reasoning_details\":[1]}}]}\n\ndata: [DONE]")
	f.Add("data: " + strings.Join(block(0, `{"type":"tool_use"}`, `{"partial_json":"{"}`), "\ndata: "))
	var body string
	answer := refuse(200, "", "X-Should-Retry", "false")
	handler := func(w http.ResponseWriter, r *http.Request) { answer(w, r); _, _ = io.WriteString(w, body) }
	brains := []brain.Brain{serve(f, openAI, handler), serve(f, anthropic, handler)}
	f.Fuzz(func(t *testing.T, given string) {
		body = given
		for i, b := range brains {
			var h heard
			if reply, err := b.Respond(t.Context(), withTools("hi"), h.emit); err != nil && len(reply.Calls) > 0 || i == 0 && reply.Text != h.text {
				t.Errorf("got %+v, %v, after %+v", reply, err, h)
			}
		}
	})
}

func withTools(text string) brain.Request {
	request := asking(text)
	request.Tools = []llm.Tool{{Name: "clock", Schema: []byte(`{"properties":{"zone":{"type":"string"},"hours":{"type":"integer"}}}`)}}
	return request
}

func TestCallsThatAreWrittenInTheText(t *testing.T) {
	for text, want := range map[string]string{
		"<function=clock></function></tool_call>": "|clock{}",
		"Let me look.\n<tool_call>\n<function=clock>\n<parameter=zone>\n12\n</parameter>\n<parameter=hours>12</parameter></function>\n</tool_call>": "Let me look.\n|clock{\"hours\":12,\"zone\":\"12\"}",
		`<tool_call>{"name":"clock","arguments":{"zone":"a"}}</tool_call> <tool_call>{"name":"clock"}`:                                              `|clock{"zone":"a"}clock{}`,
		`<function=clock>{"hours":1}</function>`: `|clock{"hours":1}`,
		"<think>so</think>\nWell.":               "Well.|",
		// These stay text.
		"<function=rm></function>": "", "```\n<function=clock></function>\n```": "", "Write `<function=clock></function>`.": "",
		`He said "<function=clock></function>".`: "", "> <function=clock></function>": "", "<function=clock><parameter=zone>cut": "", "a <b and <fun": "",
	} {
		if want == "" {
			want = text + "|"
		}
		for _, size := range []int{1, 7, len(text)} {
			var deltas []string
			for rest := text; rest != ""; rest = rest[min(size, len(rest)):] {
				deltas = append(deltas, `{"content":`+kit.JSON(rest[:min(size, len(rest))])+`}`)
			}
			var h heard
			reply, err := serve(t, openAI, stream(deltas...)).Respond(t.Context(), withTools("hi"), h.emit)
			if got := h.text + "|" + told(t, reply); err != nil || got != want || reply.Text != h.text {
				t.Errorf("%q in pieces of %d: got %q, %v", text, size, got, err)
			}
		}
	}
}

func TestAWholeAnswerIsTakenAndHalfOfOneIsNot(t *testing.T) {
	reply, err := serve(t, openAI, refuse(200, `{"usage": {"prompt_tokens": 9, "completion_tokens": 2, "prompt_tokens_details": {"cached_tokens": 8}}, "choices": [
		{"message": {"content": "whole", "tool_calls": [{"id": "a", "function": {"name": "f", "arguments": "{}"}}]}}]}`)).Respond(t.Context(), asking("hi"), ignore)
	if err != nil || reply.Text != "whole" || told(t, reply) != "f{}" || reply.Usage != (brain.Usage{PromptTokens: 9, CachedTokens: 8, AnswerTokens: 2}) {
		t.Errorf("got %+v, %v", reply, err)
	}
	half := events(`{"choices":[{"delta":{"content":"half"}}]}`, `{"choices":[{"delta":`+piece("", "f", "{}")+`}]}`)
	reply, err = serve(t, openAI, half).Respond(t.Context(), asking("hi"), ignore)
	kit.Fails(t, err, "broke off")
	if reply.Text != "half" || len(reply.Calls) > 0 {
		t.Errorf("got %+v", reply)
	}
}
