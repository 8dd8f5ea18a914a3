package prompted_test

import (
	"sync/atomic"
	"testing"

	"perch/internal/llm"
	"perch/internal/llm/prompted"
	"perch/internal/testkit/llmtest"
)

func TestWhatComesBeforeALoneClosingTagIsReasoning(t *testing.T) {
	for text, want := range map[string]string{
		"Let me weigh this.\n</think>\n\nFour.": "Let me weigh this.\n|Four.",
		"So.</think>Four, or\n</think>":         "So.|Four, or\n</think>",
		"</think>\nFour.":                       "|Four.",
		// These speak of the tag.
		"It ends with </think>.": "", "Write `</think>`.": "", "```\n</think>\n```": "", "As in <think>a</think>.": "", "a </thi": "",
	} {
		if want == "" {
			want = "|" + text
		}
		for _, size := range []int{1, 7, len(text)} {
			var h llmtest.Heard
			reply, err := prompted.Lenient{Model: inPieces(text, size)}.Chat(t.Context(), llmtest.Asking("hi"), h.Emit)
			if got := reply.Reasoning + "|" + reply.Text; err != nil || got != want || h.Reasoning+"|"+h.Text != want {
				t.Errorf("%q in pieces of %d: got %q, %v, after %+v", text, size, got, err, h)
			}
		}
	}
}

func TestAModelThatOmitsTheOpeningTagIsRememberedWhileItDoes(t *testing.T) {
	var habit atomic.Bool
	for i, c := range []struct{ text, streamed, answer string }{
		{"Hm.</think>One.", "Hm.One.", "One."},
		{"Hm.</think>Two.", "Two.", "Two."},
		{"Three.", "Three.", "Three."},
		{"Hm.</think>Four.", "Hm.Four.", "Four."},
	} {
		var streamed string
		model := prompted.Lenient{Model: inPieces(c.text, 1), OmitsThinkTag: &habit}
		reply, err := model.Chat(t.Context(), llmtest.Asking("hi"), func(event llm.Event) { streamed += event.Text })
		if err != nil || streamed != c.streamed || reply.Text != c.answer {
			t.Errorf("reply %d: got %+v, %v, after %q", i, reply, err, streamed)
		}
	}
}
