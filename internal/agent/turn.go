package agent

import (
	"context"
	"errors"
	"time"

	"perch/internal/agent/form"
	"perch/internal/watch"
)

// Turn is one answer in the making. It goes on whether or not anyone follows it.
type Turn struct {
	ChatID   string
	promptID int64
	stop     context.CancelFunc

	mu        watch.Monitor
	events    []Event
	questions map[string]*question // that wait for the person, by id
}

type question struct {
	form     *form.Form
	decision *Decision
}

// Decision is the person's answer to a question.
type Decision struct {
	// Allow approves a call or a sampling request, and submits a form.
	Allow  bool   `json:"allow"`
	Always bool   `json:"always,omitempty"`
	Reason string `json:"reason,omitempty"`
	// Values fill in a form, and Dismiss puts one away without a yes or a no.
	Values  form.Values `json:"values,omitempty"`
	Dismiss bool        `json:"dismiss,omitempty"`
}

func (t *Turn) publish(event Event) {
	t.mu.Change(func() {
		// A server may still speak of a call when the turn has ended.
		if !t.events[len(t.events)-1].IsLast() {
			t.events = append(t.events, event)
		}
	})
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
		seen += len(fresh)
		if fresh[len(fresh)-1].IsLast() {
			return nil
		}
	}
}

// Stop cancels the brain or the tools that the turn waits for.
func (t *Turn) Stop() { t.stop() }

// ErrNotAsked reports a decision about a question that does not wait for one.
var ErrNotAsked = errors.New("this call no longer waits for an answer")

// Decide answers one of the turn's questions; a nil turn has none. A form that
// is filled in wrongly is a [*form.Error], and goes on waiting.
func (t *Turn) Decide(id string, decision Decision) error {
	err := ErrNotAsked
	if t == nil {
		return err
	}
	t.mu.Change(func() {
		asked := t.questions[id]
		if asked == nil {
			return
		}
		if err = nil; asked.form != nil && decision.Allow {
			_, err = asked.form.Accept(decision.Values)
		}
		if err == nil {
			asked.decision = &decision
			delete(t.questions, id)
		}
	})
	return err
}

// questionPatience keeps a forgotten question from holding the daemon busy for ever.
const questionPatience = time.Hour

// ask publishes a question, and waits for its answer.
func (t *Turn) ask(ctx context.Context, event Event) (Decision, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, questionPatience, errors.New("the call was not run: nobody answered its question within an hour"))
	defer cancel()
	asked := &question{form: event.Form}
	t.mu.Change(func() {
		if t.questions == nil {
			t.questions = map[string]*question{}
		}
		t.questions[event.Question] = asked
	})
	t.publish(event)
	err := t.mu.Await(ctx, func() bool { return asked.decision != nil })
	t.mu.Change(func() { delete(t.questions, event.Question) })
	t.publish(Event{Type: Decided, Call: event.Call, Question: event.Question})
	if err != nil {
		return Decision{}, err
	}
	return *asked.decision, nil
}
