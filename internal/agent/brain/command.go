package brain

import (
	"context"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Command is a program whose output is the answer. It takes no tools and no images.
type Command struct{ Program }

// maxOutput ends a program that prints without end.
const maxOutput = 16 << 20

// Respond implements [Brain].
func (b Command) Respond(ctx context.Context, request Request, emit func(Delta)) (Reply, error) {
	var text strings.Builder
	var held []byte // space that may turn out to end the answer, and part of a character
	err := b.inFolder(func(folder string) error {
		cmd, err := b.command(folder, strings.TrimSpace(request.System+"\n\n"+promptFor(request.Messages)))
		if err != nil {
			return err
		}
		return b.run(ctx, cmd, func(output []byte) (bool, error) {
			held = append(held, output...)
			ready := strings.TrimRightFunc(string(held), func(r rune) bool { return unicode.IsSpace(r) || r == utf8.RuneError })
			held = held[len(ready):]
			if ready != "" {
				ready = strings.ToValidUTF8(ready, "\uFFFD")
				text.WriteString(ready)
				emit(Delta{Text: ready})
			}
			if text.Len()+len(held) > maxOutput {
				return false, fmt.Errorf("the brain %s printed more than %d MiB; check its command in config.yaml", b.Name, maxOutput>>20)
			}
			return false, nil
		})
	})
	if err == nil && text.Len() == 0 {
		err = fmt.Errorf("the brain %s sent no answer; check that its command prints one", b.Name)
	}
	return Reply{Message: Message{Role: Assistant, Text: text.String()}}, err
}

// promptFor is a conversation as one text, for a program that has no memory of it.
func promptFor(messages []Message) string {
	// An assistant's own commands begin with a slash.
	if len(messages) == 1 && !strings.HasPrefix(strings.TrimSpace(messages[0].Text), "/") {
		return messages[0].Text
	}
	return "This is the conversation so far. Go on with it as the assistant. Its calls have run, and are not to be repeated.\n\n" + Transcript(messages)
}

var speakers = map[Role]string{User: "User: ", Assistant: "Assistant: ", ToolRole: "Result: "}

// Transcript writes out a conversation.
func Transcript(messages []Message) string {
	var lines []string
	for _, message := range messages {
		if message.Text != "" {
			lines = append(lines, speakers[message.Role]+message.Text)
		}
		for _, call := range message.Calls {
			lines = append(lines, "Assistant called "+call.Name+" "+string(call.Object()))
		}
	}
	return strings.Join(lines, "\n\n")
}
