package openai_test

import (
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"strings"
	"testing"

	"perch/internal/llm"
	"perch/internal/llm/openai"
	kit "perch/internal/testkit"
	"perch/internal/testkit/llmtest"
)

func serve(t testing.TB, handler http.HandlerFunc) llm.Model {
	return openai.Client{Endpoint: llmtest.Serve(t, handler)}
}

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
		if reply, err := serve(t, stream(deltas...)).Chat(t.Context(), llmtest.Asking("hi"), llm.Discard); err != nil || llmtest.Calls(t, reply) != `f{"n":1}f{"n":2}` {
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
	b := serve(f, func(w http.ResponseWriter, r *http.Request) { stream(deltas...)(w, r) })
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
		if reply, err := b.Chat(t.Context(), llmtest.Asking("hi"), llm.Discard); err != nil || llmtest.Calls(t, reply) != want {
			t.Errorf("%s\ngave %+v, %v", strings.Join(deltas, "\n"), reply.Calls, err)
		}
	})
}

func TestAWholeAnswerIsTakenAndHalfOfOneIsNot(t *testing.T) {
	reply, err := serve(t, llmtest.Respond(200, `{"usage": {"prompt_tokens": 9, "completion_tokens": 2, "prompt_tokens_details": {"cached_tokens": 8}}, "choices": [
		{"message": {"content": "whole", "tool_calls": [{"id": "a", "function": {"name": "f", "arguments": "{}"}}]}}]}`)).Chat(t.Context(), llmtest.Asking("hi"), llm.Discard)
	if err != nil || reply.Text != "whole" || llmtest.Calls(t, reply) != "f{}" || reply.Usage != (llm.Usage{PromptTokens: 9, CachedTokens: 8, AnswerTokens: 2}) {
		t.Errorf("got %+v, %v", reply, err)
	}
	half := llmtest.Events(`{"choices":[{"delta":{"content":"half"}}]}`, `{"choices":[{"delta":`+piece("", "f", "{}")+`}]}`)
	reply, err = serve(t, half).Chat(t.Context(), llmtest.Asking("hi"), llm.Discard)
	kit.Fails(t, err, "broke off")
	if reply.Text != "half" || len(reply.Calls) > 0 {
		t.Errorf("got %+v", reply)
	}
}

func TestAVeryLongEventIsRead(t *testing.T) {
	long := strings.Repeat("x", llm.MaxReply)
	if reply, err := serve(t, stream(`{"content":"`+long+`","other":"`+strings.Repeat(long, 5)+`"}`)).Chat(t.Context(), llmtest.Asking("hi"), llm.Discard); err != nil || reply.Text != long {
		t.Errorf("got %d bytes, %v", len(reply.Text), err)
	}
}

func TestNoCallOfAFilteredReplyRuns(t *testing.T) {
	var h llmtest.Heard
	filtered := serve(t, llmtest.Events(`{"choices":[{"delta":`+piece("", "f", "")+`,"finish_reason":"content_filter"}]}`))
	if reply, err := filtered.Chat(t.Context(), llmtest.Asking("hi"), h.Emit); err != nil || len(reply.Calls) > 0 || reply.Finish != llm.Filtered {
		t.Errorf("got %+v, %v", reply, err)
	}
	kit.Contains(t, h.Notices, "content filter")
}

// No stream makes the client panic, or return calls with an error.
func FuzzStreams(f *testing.F) {
	f.Add("data: {\"choices\":[{\"delta\":{\"content\":\"a\",\"reasoning_details\":[1]}}]}\n\ndata: [DONE]")
	var body string
	model := serve(f, func(w http.ResponseWriter, r *http.Request) {
		llmtest.Respond(200, body, "X-Should-Retry", "false")(w, r)
	})
	f.Fuzz(func(t *testing.T, given string) {
		body = given
		if reply, err := model.Chat(t.Context(), llmtest.Asking("hi"), llm.Discard); err != nil && len(reply.Calls) > 0 {
			t.Errorf("got %+v, %v", reply, err)
		}
	})
}

func TestReasoningGoesBackToItsProviderAlone(t *testing.T) {
	const call = `{"tool_calls":[{"id":"a","function":{"name":"f","arguments":"{}"}%s}]}`
	const detail = `{"reasoning_details":[{"type":"reasoning.text","index":0,%s}]}`
	for echoed, answer := range map[string]http.HandlerFunc{
		`"reasoning_content":"hm"`: stream(`{"reasoning_content":"h"}`, `{"reasoning_content":"m"}`, fmt.Sprintf(call, "")),
		`"reasoning":"hm"`:         stream(`{"reasoning":"hm"}`, `{"content":"yes"}`),
		`"extra_content":{"google":{"thought_signature":"sig"}}`: stream(fmt.Sprintf(call, `,"extra_content":{"google":{"thought_signature":"sig"}}`)),
		`"reasoning_details":[{"index":0,"signature":"sig","text":"hm","type":"reasoning.text"}]`: stream(
			fmt.Sprintf(detail, `"text":"h"`), fmt.Sprintf(detail, `"text":"m","signature":"sig"`), `{"content":"yes"}`),
	} {
		var bodies []string
		model, request := serve(t, llmtest.Recording(&bodies, answer)), llmtest.Asking("hi")
		reply, err := model.Chat(t.Context(), request, llm.Discard)
		kit.Must(t, err)
		request.Messages = append(request.Messages, reply.Message)
		_, _ = model.Chat(t.Context(), request, llm.Discard)
		reply.Replay.To = "another:m"
		_, _ = model.Chat(t.Context(), request, llm.Discard)
		kit.Contains(t, bodies[1], echoed)
		kit.Lacks(t, bodies[2], `"hm"`, "sig")
	}
}

func TestThinkingWithinTheContentIsShownAndGoesBackAsItCame(t *testing.T) {
	thought := func(text string) string {
		return `{"thinking":[{"text":"` + text + `","type":"text"}],"type":"thinking"}`
	}
	var bodies []string
	model := openai.Client{Endpoint: llmtest.Serve(t,
		stream(`{"content":[`+thought("Two ")+`]}`, `{"content":[`+thought("twos.")+`,{"type":"text","text":"Fo"}]}`, `{"content":"ur."}`),
		llmtest.Recording(&bodies, llmtest.Respond(422, "Input tag 'thinking' is not expected")), llmtest.Recording(&bodies, stream(`{"content":"Yes."}`)))}
	request := llmtest.Asking("hi")
	var h llmtest.Heard
	reply, err := model.Chat(t.Context(), request, h.Emit)
	if err != nil || reply.Text != "Four." || reply.Reasoning != "Two twos." || h.Reasoning != reply.Reasoning {
		t.Fatalf("got %+v, %v, after %+v", reply, err, h)
	}
	request.Messages = append(request.Messages, reply.Message, request.Messages[0])
	_, err = model.Chat(t.Context(), request, llm.Discard)
	kit.Must(t, err)
	kit.Contains(t, bodies[0], `"content":[`+thought("Two twos.")+`,{"text":"Four.","type":"text"}]`)
	kit.Contains(t, bodies[1], `"content":"Four."`)
}
