package dashboard

import (
	"context"
	"fmt"
	"html/template"
	"slices"
	"strings"

	"perch/internal/agent"
	"perch/internal/agent/history"
	"perch/internal/approval"
	"perch/internal/dashboard/markup"
	"perch/internal/tool"
)

// turn folds a prompt's events, live or replayed, into blocks.
type turn struct {
	Chat string
	// ID is that of its prompt.
	ID      int64
	Blocks  []*block
	Usage   *history.Usage
	Running bool
	// settled counts the blocks that no fallback can void.
	settled int
}

// block is one thing on the page: a message, a call's card, or a remark.
type block struct {
	// Event is the one that began it, or a call's result.
	agent.Event
	Chat, ID string
	Kind     agent.EventType
	text     strings.Builder
	prose    markup.Growing

	// State is a call's: running, done, failed or stopped.
	State     string
	Progress  *tool.Progress
	Questions []question
}

// Text is the block's message, or its call's result.
func (b *block) Text() string { return b.text.String() }

// grows reports whether the block is text that arrives bit by bit.
func (b *block) grows() bool { return b.Kind == agent.Said || b.Kind == agent.Reasoned }

// Prose is the HTML of a block that grows.
func (b *block) Prose() template.HTML { return b.prose.Render(b.Text()) }

// foldTurns splits a chat's events at each prompt.
func foldTurns(chat string, events []agent.Event) (turns []*turn) {
	for _, event := range events {
		if event.Type == agent.Prompted || len(turns) == 0 {
			turns = append(turns, &turn{Chat: chat, ID: event.MessageID})
		}
		turns[len(turns)-1].add(event)
	}
	return turns
}

// add applies an event, and returns the blocks that it changed.
func (t *turn) add(event agent.Event) (changed []*block) {
	switch event.Type {
	case agent.Measured:
		t.Usage, t.settled = event.Usage, len(t.Blocks)
		return nil
	case agent.Switched:
		for _, void := range t.Blocks[t.settled:] {
			if void.grows() {
				void.Kind = ""
				changed = append(changed, void)
			}
		}
	case agent.Done, agent.Stopped, agent.Failed:
		t.Running = false
		for _, card := range t.Blocks {
			cutOff := card.State == "failed" && (card.Text() == agent.Interrupted || strings.HasSuffix(card.Text(), context.Canceled.Error()))
			if card.State == "running" || cutOff && event.Type == agent.Stopped {
				card.State = "stopped"
				card.Questions = nil
				changed = append(changed, card)
			}
		}
		if event.Type == agent.Done {
			return changed
		}
	}
	target := t.blockOf(event)
	switch event.Type {
	case agent.Progressed:
		target.Progress = event.Progress
	case agent.Asked, agent.Elicited, agent.Sampling:
		target.Questions = append(target.Questions, question{Action: "/api/chats/" + t.Chat + "/answer", Question: approval.Question{
			ID: event.Question, Kind: approval.Kind(event.Type), Server: event.Call.Server,
			MayRemember: event.MayRemember, Caution: event.Caution, Form: event.Form, Text: event.Text,
		}})
	case agent.Decided:
		target.Questions = slices.DeleteFunc(target.Questions, func(q question) bool { return q.ID == event.Question })
	case agent.Returned:
		target.Event, target.State, target.Questions = event, "done", nil
		if event.IsError {
			target.State = "failed"
		}
		fallthrough
	default:
		target.text.WriteString(event.Text)
	}
	return append(changed, target)
}

// blockOf finds the block that an event goes on with, or begins one.
func (t *turn) blockOf(event agent.Event) *block {
	for i, b := range slices.Backward(t.Blocks) {
		sameCall := event.Call != nil && event.Type != agent.Called && b.Call != nil && b.Call.ID == event.Call.ID
		if sameCall || i == len(t.Blocks)-1 && i >= t.settled && b.grows() && b.Kind == event.Type {
			return b
		}
	}
	begun := &block{Event: event, Chat: t.Chat, ID: fmt.Sprintf("block-%d-%d", t.ID, len(t.Blocks)), Kind: event.Type}
	if event.Call != nil {
		begun.Kind, begun.State = agent.Called, "running"
	}
	t.Blocks = append(t.Blocks, begun)
	return begun
}
