package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"perch/internal/agent/brain"
	"perch/internal/agent/history"
	"perch/internal/llm"
)

const summaryInstruction = "Summarize the conversation above for an assistant who will go on with it, and cannot read it. " +
	"Keep the user's goals, what was decided and found, names, numbers and paths, and what is still to do. Write only the summary."

// unknownContext is assumed of a summarizer that has no context set, until it refuses as much.
const unknownContext = 32 << 10

// summarize puts a summary in the place of the earlier turns. It takes many at
// once, so that the prompt's start, which engines cache, then stays the same for long.
func (r *run) summarize(ctx context.Context) error {
	split := r.recentStart()
	older := r.messages[:split]
	r.tellOfWait("Summarizing the start of this chat, which no longer fits in the model's context…")
	text, err := r.writeSummary(ctx, older)
	r.messages = r.messages[split:]
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case err != nil:
		r.warn(fmt.Sprintf("The start of this chat is left out, since it cannot be summarized: %v", err))
		return nil
	}
	r.summary = history.Summary{Through: older[len(older)-1].ID, Text: text}
	return r.history.SaveSummary(ctx, r.summary)
}

// recentStart is where the turns begin that stay as they are: the last, and
// before it those that fit in a quarter of the context, or of the chat if that is less.
func (r *run) recentStart() int {
	room := r.weigh(r.outline())
	room = min(room, cmp.Or(r.mind.Context, room)) / 4
	start := lastPrompt(r.messages)
	for i := len(r.messages) - 1; i > 0; i-- {
		room -= messageTokens(asRead(r.messages[i], true))
		if room >= 0 && r.messages[i].Role == llm.User {
			start = i
		}
	}
	return start
}

// writeSummary reads messages into the summary so far, in as many parts as the summarizer needs.
func (r *run) writeSummary(ctx context.Context, messages []history.Message) (summary string, err error) {
	writer := r.mind
	if r.plan.Summarizer != nil {
		if writer, err = r.plan.Summarizer.Open(ctx, r.tellOfWait); err != nil {
			return "", err
		}
	}
	size := cmp.Or(writer.Context, unknownContext)
	length := min(size, cmp.Or(r.mind.Context, size), 8<<10) / 8
	for summary = r.summary.Text; len(messages) > 0; {
		part, taken := transcriptWithin(messages, size/2)
		if summary != "" {
			part = "Earlier: " + summary + "\n\n" + part
		}
		reply, err := writer.Respond(ctx, brain.Request{
			MaxTokens: 2 * length, // a model that thinks needs some for that
			Messages:  []llm.Message{{Role: llm.User, Text: fmt.Sprintf("<conversation>\n%s\n</conversation>\n\n%s Use at most %d words.", part, summaryInstruction, length/2)}},
		}, func(brain.Delta) {})
		switch {
		case errors.Is(err, brain.ErrTooLong) && size > 1024:
			size /= 2
		case err != nil:
			return "", err
		case strings.TrimSpace(reply.Text) == "":
			return "", fmt.Errorf("%s wrote no summary", writer.Name)
		default:
			summary, messages = within(strings.TrimSpace(reply.Text), length*3/2), messages[taken:]
		}
	}
	return summary, nil
}

// transcriptWithin writes out as many of messages as fit in room tokens, and at least one.
func transcriptWithin(messages []history.Message, room int) (transcript string, taken int) {
	var lines []string
	for left := room; taken < len(messages); taken++ {
		if messages[taken].Role == history.Remark {
			continue
		}
		share := room
		if messages[taken].Role == llm.ToolRole {
			share = room / 8
		}
		line := within(brain.Transcript([]llm.Message{asRead(messages[taken], false)}), share)
		left -= tokens(line)
		if left < 0 && len(lines) > 0 {
			break
		}
		lines = append(lines, line)
	}
	return strings.Join(lines, "\n\n"), taken
}

// within leaves out the middle of a text of more than limit tokens.
func within(text string, limit int) string {
	if tokens(text) <= limit {
		return text
	}
	head, tail := ends(text, len(text)*limit/tokens(text))
	return head + " […] " + tail
}
