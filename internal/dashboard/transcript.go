package dashboard

import (
	"bytes"
	"encoding/json"
	"strings"

	"perch/internal/agent"
	"perch/internal/agent/history"
	"perch/internal/plain"
)

// block is one thing on the page: a message, a call's card, or a remark.
type block struct {
	Kind agent.EventType
	text strings.Builder

	Call *history.Call
	// State is a call's: running, asking, done or failed.
	State       string
	MayRemember bool
}

// Text is the block's message, or its call's result.
func (b *block) Text() string { return b.text.String() }

// transcript folds events, live or replayed, into blocks.
type transcript []*block

// add applies events, and returns the index of the first block that changed.
func (t *transcript) add(events []agent.Event) (firstChanged int) {
	firstChanged = len(*t)
	for _, event := range events {
		last := len(*t) - 1
		target := t.cardOf(event)
		switch {
		case event.Type == agent.Done || event.Type == agent.Measured || event.Type == agent.Progressed:
			continue
		case target >= 0:
			(*t)[target].State = cardState(event)
			(*t)[target].MayRemember = event.MayRemember
		case last >= 0 && (*t)[last].Kind == event.Type && (event.Type == agent.Said || event.Type == agent.Reasoned):
			target = last
		default:
			target, *t = last+1, append(*t, &block{Kind: event.Type, Call: event.Call, State: "running"})
		}
		(*t)[target].text.WriteString(event.Text)
		firstChanged = min(firstChanged, target)
	}
	return firstChanged
}

// cardOf finds the card that an event updates, or returns -1.
func (t *transcript) cardOf(event agent.Event) int {
	for i := len(*t) - 1; i >= 0 && event.Call != nil && event.Type != agent.Called; i-- {
		if call := (*t)[i].Call; call != nil && call.ID == event.Call.ID {
			return i
		}
	}
	return -1
}

func cardState(event agent.Event) string {
	switch {
	case event.Type == agent.Asked:
		return "asking"
	case event.Type == agent.Decided:
		return "running"
	case event.IsError:
		return "failed"
	default:
		return "done"
	}
}

// indentJSON lays out a call's arguments for the person who must judge them.
func indentJSON(text string) string {
	var indented bytes.Buffer
	if json.Indent(&indented, []byte(text), "", "  ") == nil {
		text = indented.String()
	}
	return plain.Text(text)
}
