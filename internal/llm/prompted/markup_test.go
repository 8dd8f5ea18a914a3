package prompted_test

import (
	"context"
	"slices"
	"testing"

	"perch/internal/llm"
	"perch/internal/llm/prompted"
	"perch/internal/testkit/llmtest"
)

// inPieces is a model that says text in pieces of size bytes.
func inPieces(text string, size int) llm.Model {
	return &llmtest.Fake{Reply: func(_ context.Context, _ llm.Request, emit func(llm.Event)) (llm.Reply, error) {
		for piece := range slices.Chunk([]byte(text), size) {
			emit(llm.Event{Text: string(piece)})
		}
		return llm.Reply{Message: llm.Message{Role: llm.Assistant, Text: text}}, nil
	}}
}

func withTools(text string) llm.Request {
	request := llmtest.Asking(text)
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
		// The caller finds these tools, and converts the arguments.
		"<function=mcp__far__away><parameter=n>5</parameter></function>": `|mcp__far__away{"n":"5"}`,
		`<tool_call>{"name":"short","arguments":{"n":5}}</tool_call>`:    `|short{"n":5}`,
		"Or <function=clock></function>?\n</think>No.":                   "No.|",
		// These stay text.
		"<function=any name></function>": "", "```\n<function=clock></function>\n```": "", "Write `<function=clock></function>`.": "",
		`He said "<function=clock></function>".`: "", "> <function=clock></function>": "", "<function=clock><parameter=zone>cut": "", "a <b and <fun": "",
	} {
		if want == "" {
			want = text + "|"
		}
		for _, size := range []int{1, 7, len(text)} {
			var h llmtest.Heard
			reply, err := prompted.Lenient{Model: inPieces(text, size)}.Chat(t.Context(), withTools("hi"), h.Emit)
			if got := h.Text + "|" + llmtest.Calls(t, reply); err != nil || got != want || reply.Text != h.Text {
				t.Errorf("%q in pieces of %d: got %q, %v", text, size, got, err)
			}
		}
	}
}

// Whatever a model writes, the reply is what was shown of it.
func FuzzMarkup(f *testing.F) {
	f.Add("<think>a</think>b<tool_call>{", uint8(3))
	f.Fuzz(func(t *testing.T, text string, size uint8) {
		var h llmtest.Heard
		reply, err := prompted.Lenient{Model: inPieces(text, int(size)+1)}.Chat(t.Context(), withTools("hi"), h.Emit)
		if err != nil || reply.Text != h.Text || reply.Reasoning != h.Reasoning {
			t.Errorf("got %+v, %v, after %+v", reply, err, h)
		}
	})
}
