package agent

import (
	"context"
	"slices"

	"perch/internal/agent/history"
	"perch/internal/llm"
)

// A quick turn may end before anyone follows it, so all that explains its answer
// is stored with the chat. Only word of a wait is not.

// tellOfWait shows what the turn is waiting for.
func (r *run) tellOfWait(text string) { r.turn.publish(Event{Type: Noticed, Text: text}) }

// remark shows an event, and stores it.
func (r *run) remark(kind EventType, text string) {
	event := Event{Type: kind, Text: text}
	r.turn.publish(event)
	r.remember(event)
}

// warn remarks on a state that lasts. It is shown once a turn, and stored once a chat.
func (r *run) warn(text string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if slices.Contains(r.warned, text) {
		return
	}
	r.warned = append(r.warned, text)
	r.turn.publish(Event{Type: Noticed, Text: text})
	if !slices.ContainsFunc(r.messages, func(m history.Message) bool { return m.Role == history.Remark && m.Text == text }) {
		r.remember(Event{Type: Noticed, Text: text})
	}
}

// remember stores an event for the person, even if the turn was stopped. No model reads it.
func (r *run) remember(event Event) {
	remark := history.Message{Message: llm.Message{Role: history.Remark, Text: event.Text}, Kind: string(event.Type), Usage: event.Usage}
	logFailure("save a remark", r.history.Append(context.Background(), r.turn.ChatID, &remark))
}

func isNotice(message history.Message) bool { return message.Kind == string(Noticed) }
