package agent

import (
	"context"
	"errors"
	"time"

	"perch/internal/agent/brain"
	"perch/internal/watch"
)

// EventType says what an [Event] is.
type EventType string

// The types of event. A turn begins with Prompted, and ends with Done, Stopped or Failed.
const (
	Prompted EventType = "prompt"
	Said     EventType = "text"
	Reasoned EventType = "reasoning"
	Called   EventType = "call"
	Asked    EventType = "approval" // the call waits for [Turn.Decide]
	Decided  EventType = "decided"
	Returned EventType = "result"
	Noticed  EventType = "notice"
	Done     EventType = "done"
	Stopped  EventType = "stopped"
	Failed   EventType = "error"
)

// Event is something that happened in a turn.
type Event struct {
	Type   EventType `json:"type"`
	ChatID string    `json:"chat_id,omitempty"`
	Text   string    `json:"text,omitempty"`
	// Call is the call that the event is about.
	Call        *brain.Call `json:"call,omitempty"`
	IsError     bool        `json:"is_error,omitempty"`
	MayRemember bool        `json:"may_remember,omitempty"`
}

// IsLast reports whether the event ends its turn.
func (e Event) IsLast() bool { return e.Type == Done || e.Type == Stopped || e.Type == Failed }

// Turn is one answer in the making. It goes on whether or not anyone follows it.
type Turn struct {
	ChatID  string
	earlier []brain.Message
	stop    context.CancelFunc

	mu       watch.Monitor
	events   []Event
	asking   string // the id of the call that waits for the person
	decision *Decision
}

func (t *Turn) publish(event Event) {
	t.mu.Change(func() { t.events = append(t.events, event) })
}

// Follow passes the turn's events, from its first, to receive until the last
// one or the end of ctx. Those that came meanwhile are passed together, so a
// slow follower holds nobody up.
func (t *Turn) Follow(ctx context.Context, receive func([]Event)) error {
	for seen := 0; ; {
		var fresh []Event
		if err := t.mu.Await(ctx, func() bool { fresh = t.events[seen:]; return len(fresh) > 0 }); err != nil {
			return err
		}
		receive(fresh)
		if seen += len(fresh); fresh[len(fresh)-1].IsLast() {
			return nil
		}
	}
}

// Stop cancels the brain or the tool that the turn waits for.
func (t *Turn) Stop() { t.stop() }

// ErrNotAsked reports a decision about a call that does not wait for one.
var ErrNotAsked = errors.New("this call no longer waits for approval")

// Decide answers the turn's question about a call. A nil turn has none.
func (t *Turn) Decide(callID string, decision Decision) error {
	err := ErrNotAsked
	if t != nil {
		t.mu.Change(func() {
			if t.asking == callID && callID != "" {
				t.asking, t.decision, err = "", &decision, nil
			}
		})
	}
	return err
}

// approvalPatience keeps a forgotten question from holding the daemon busy for ever.
const approvalPatience = time.Hour

func (t *Turn) ask(ctx context.Context, call brain.Call, mayRemember bool) (Decision, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, approvalPatience, errors.New("the call was not run: nobody approved it within an hour"))
	defer cancel()
	t.mu.Change(func() { t.asking, t.decision = call.ID, nil })
	defer t.mu.Change(func() { t.asking = "" })
	t.publish(Event{Type: Asked, Call: &call, MayRemember: mayRemember})
	var decision *Decision
	if err := t.mu.Await(ctx, func() bool { decision = t.decision; return decision != nil }); err != nil {
		return Decision{}, err
	}
	t.publish(Event{Type: Decided, Call: &call})
	return *decision, nil
}

// replay tells stored messages as the events that they were.
func replay(messages []brain.Message) (events []Event) {
	calls := map[string]*brain.Call{}
	for _, message := range replayable(messages) {
		switch message.Role {
		case brain.User:
			events = append(events, Event{Type: Prompted, Text: message.Text})
		case brain.ToolRole:
			call := calls[message.CallID]
			events = append(events, Event{Type: Called, Call: call}, Event{Type: Returned, Call: call, Text: message.Text, IsError: message.IsError})
		case brain.Assistant:
			if message.Reasoning != "" {
				events = append(events, Event{Type: Reasoned, Text: message.Reasoning})
			}
			if message.Text != "" {
				events = append(events, Event{Type: Said, Text: message.Text})
			}
			for _, call := range message.Calls {
				calls[call.ID] = &call
			}
		}
	}
	return events
}
