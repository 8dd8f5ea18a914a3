package program

import (
	"context"
	"fmt"
	"os"
	"strings"
	"unicode"
	"unicode/utf8"

	"perch/internal/llm"
)

// Command is a program whose output is the answer. It takes no tools and no images.
type Command struct{ Program }

// Chat implements [llm.Model].
func (c Command) Chat(ctx context.Context, request llm.Request, emit func(llm.Event)) (llm.Reply, error) {
	return llm.Bounded(ctx, emit, func(ctx context.Context, emit func(llm.Event)) (llm.Reply, error) { return c.chat(ctx, request, emit) })
}

func (c Command) chat(ctx context.Context, request llm.Request, emit func(llm.Event)) (llm.Reply, error) {
	folder, err := c.prepare(request)
	if err != nil {
		return llm.Reply{}, err
	}
	defer os.RemoveAll(folder)
	cmd, err := c.command(folder, strings.TrimSpace(request.System+"\n\n"+promptFor(request.Messages)))
	if err != nil {
		return llm.Reply{}, err
	}
	var text strings.Builder
	var held []byte // space that may turn out to end the answer, and part of a character
	err = c.run(ctx, cmd, func(output []byte) (progress, error) {
		held = append(held, output...)
		ready := strings.TrimRightFunc(string(held), func(r rune) bool { return unicode.IsSpace(r) || r == utf8.RuneError })
		held = held[len(ready):]
		if ready != "" {
			ready = strings.ToValidUTF8(ready, "\uFFFD")
			text.WriteString(ready)
			emit(llm.Event{Text: ready})
		}
		if text.Len()+len(held) > llm.MaxReply {
			return progress{}, llm.ErrOverlong
		}
		return progress{grew: ready != ""}, nil
	})
	if err == nil && text.Len() == 0 {
		err = fmt.Errorf("the brain %s sent no answer; check that its command prints one", c.Name)
	}
	return llm.Reply{Message: llm.Message{Role: llm.Assistant, Text: text.String()}}, err
}

// promptFor is a conversation as one text, for a program that has no memory of it.
func promptFor(messages []llm.Message) string {
	// An assistant's own commands begin with a slash.
	if len(messages) == 1 && !strings.HasPrefix(strings.TrimSpace(messages[0].Text), "/") {
		return messages[0].Text
	}
	return "This is the conversation so far. Go on with it as the assistant. Its calls have run, and are not to be repeated.\n\n" + llm.Transcript(messages...)
}
