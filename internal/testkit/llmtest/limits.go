package llmtest

import (
	"context"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"perch/internal/llm"
	kit "perch/internal/testkit"
)

// Patience is the time-out of the models that [Stalls] is given.
const Patience = time.Second

// Floods tests a model whose backend writes without end. The reply ends at the limit, with a notice and no calls.
func Floods(t *testing.T, model llm.Model) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	var heard Heard
	reply, err := model.Chat(ctx, Asking("hi"), heard.Emit)
	kit.Must(t, err)
	kit.Contains(t, heard.Notices, "ended at 2 MiB")
	said := reply.Text + reply.Reasoning
	if said != heard.Text+heard.Reasoning || len(said) > llm.MaxReply || !utf8.ValidString(said) || reply.Finish != llm.Overlong || len(reply.Calls) > 0 {
		t.Errorf("got %d bytes and %d calls, with the finish %d", len(said), len(reply.Calls), reply.Finish)
	}
}

// Stalls tests a model whose backend takes longer than [Patience] to say "abcdef", letter by
// letter, and then sends only signs of life. The time-out counts from the last letter.
func Stalls(t *testing.T, model llm.Model) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	reply, err := model.Chat(ctx, Asking("hi"), llm.Discard)
	kit.Fails(t, err, "the brain work", "raise its timeout")
	kit.Contains(t, reply.Text+reply.Reasoning, "abcdef")
}

// Endless is a handler that sends each of first, and then last for ever, with a pause after each.
func Endless(pause time.Duration, last string, first ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body) // until then, the server does not notice that the client has left
		for i := 0; r.Context().Err() == nil; i++ {
			line := last
			if i < len(first) {
				line = first[i]
			}
			if strings.HasPrefix(line, "{") {
				line = "data: " + line
			}
			_, _ = io.WriteString(w, line+"\n\n")
			_ = http.NewResponseController(w).Flush()
			time.Sleep(pause)
		}
	}
}
