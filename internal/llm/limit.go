package llm

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"perch/internal/plain"
)

// MaxReply bounds the bytes of a reply: its text, its reasoning and its calls. The longest
// replies that providers allow, of about 128,000 tokens, are a third of that.
const MaxReply = 2 << 20

// ErrOverlong reports a reply past [MaxReply]. [Bounded] turns it into a reply that is [Overlong].
var ErrOverlong = errors.New("the reply is too long")

// Bounded runs chat, and ends it with a notice once it has emitted [MaxReply] bytes. Calls are
// not emitted, so chat must count those itself, and return [ErrOverlong].
func Bounded(ctx context.Context, emit func(Event), chat func(context.Context, func(Event)) (Reply, error)) (Reply, error) {
	bounded, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	var text, reasoning strings.Builder
	var full bool
	take := func(into *strings.Builder, piece string) string {
		if room := MaxReply - text.Len() - reasoning.Len(); len(piece) > room {
			piece, full = piece[:plain.RuneStart(piece, room)], true
			stop(ErrOverlong)
		}
		into.WriteString(piece)
		return piece
	}
	reply, err := chat(bounded, func(event Event) {
		if full {
			return
		}
		if event.Step != nil && event.Step.Role == Assistant { // it has taken over what was said so far
			text.Reset()
			reasoning.Reset()
		}
		event.Reasoning, event.Text = take(&reasoning, event.Reasoning), take(&text, event.Text)
		emit(event)
	})
	if !full && !errors.Is(err, ErrOverlong) {
		return reply, err
	}
	emit(Event{Notice: fmt.Sprintf("The reply was ended at %d MiB, which is the most that perch takes of one.", MaxReply>>20)})
	return Reply{Message: Message{Role: Assistant, Text: text.String(), Reasoning: reasoning.String()}, Finish: Overlong}, context.Cause(ctx)
}
