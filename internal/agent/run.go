package agent

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"perch/internal/agent/history"
	"perch/internal/config"
	"perch/internal/llm"
	"perch/internal/plain"
)

// run is the state of a turn's goroutine.
type run struct {
	*Agent
	turn    *Turn
	caller  string
	request Request

	plan  Plan
	offer Offer
	guard runaway
	// What follows belongs to the brain that answers now.
	mind  Mind
	kit   *toolkit
	blind bool

	mu      sync.Mutex // for what follows, since calls run side by side
	summary history.Summary
	// messages are the chat's since its summary, as they were stored, less what had to make room.
	messages []history.Message
	// inherited has the results of calls that earlier brains of this turn made, by their digest.
	inherited map[string]history.Message
	// warned holds the warnings that were given, each once a turn.
	warned []string
}

// toEnd runs the turn, and returns its last event.
func (r *run) toEnd(ctx context.Context) Event {
	last := Event{Type: Done}
	switch err := r.answer(ctx); {
	case ctx.Err() != nil:
		last = Event{Type: Stopped}
	case err != nil:
		last = Event{Type: Failed, Text: err.Error()}
	}
	outcome := last.Text
	if last.Type != Done {
		r.remember(last)
	} else if end := r.messages[len(r.messages)-1]; end.Role == llm.Assistant {
		outcome = end.Text
	}
	if r.request.Loop != "" {
		logFailure("record a loop's run", r.history.EndRun(context.WithoutCancel(ctx), r.turn.ChatID, string(last.Type), plain.Excerpt(outcome, 300)))
	}
	return last
}

// brainError is a failure of the brain, which another one may not have.
type brainError struct{ error }

func (e brainError) Unwrap() error { return e.error }

// answer has the plan's brains try in order, each going on from what the others did.
func (r *run) answer(ctx context.Context) (err error) {
	role := config.ChatRole
	if r.request.Loop != "" {
		role = config.LoopRole
	}
	if r.plan, err = r.router.Plan(role, r.request.Brain); err != nil {
		return err
	}
	if r.offer, err = r.tools.List(ctx, r.tellOfWait); err != nil {
		return err
	}
	r.guard.maxSteps = r.plan.MaxSteps
	for i, candidate := range r.plan.Brains {
		if i > 0 {
			r.remark(Switched, fmt.Sprintf("Falling back from %s to %s: %v", r.plan.Brains[i-1].Name, candidate.Name, err))
		}
		if r.mind, err = candidate.Open(ctx, r.tellOfWait); err != nil {
			err = brainError{err}
		} else if err = r.prepare(ctx, i > 0 || r.request.Retry); err == nil {
			err = r.converse(ctx, i == len(r.plan.Brains)-1)
		}
		if _, ofBrain := errors.AsType[brainError](err); !ofBrain || ctx.Err() != nil {
			break
		}
	}
	return err
}

// prepare reads the chat, and fits the tools to the brain. One that takes over inherits the turn's results.
func (r *run) prepare(ctx context.Context, takesOver bool) (err error) {
	if r.summary, err = r.history.Summary(ctx, r.turn.ChatID); err != nil {
		return err
	}
	if r.messages, err = r.history.Messages(ctx, r.turn.ChatID, history.Span{After: r.summary.Through}); err != nil {
		return err
	}
	r.blind, r.kit = r.mind.Reach == TextOnly, r.newToolkit(r.mind, r.offer)
	if takesOver {
		r.inherited = r.kit.resultsByDigest(r.messages[lastPrompt(r.messages):])
	}
	for _, note := range slices.Concat(r.offer.Absences, r.kit.unusable) {
		r.warn(note)
	}
	return r.match(ctx)
}

// converse has the brain reply, and runs its calls, until it answers in words.
func (r *run) converse(ctx context.Context, isLast bool) error {
	for {
		reply, err := r.respond(ctx)
		if err != nil && !isLast && ctx.Err() == nil {
			return err // the next brain writes this reply anew
		}
		if r.guard.mustAnswer {
			reply.Calls = nil
		}
		calls := r.target(&reply)
		if reply.Text == "" && len(calls) == 0 {
			r.endWithoutAnswer(reply, err)
		} else if err := r.keep(ctx, &reply.Message); err != nil {
			return err
		}
		if err != nil {
			return err
		}
		r.turn.publish(Event{Type: Measured, Usage: reply.Usage})
		if reply.cutOff {
			r.remark(Noticed, "The reply was cut off at the model's limit.")
		}
		if len(calls) == 0 {
			return nil
		}
		results, err := r.callAll(ctx, calls)
		if err != nil {
			return err
		}
		r.endRound(calls, results)
	}
}

// endWithoutAnswer keeps for the person what there is of a reply that no provider would take back.
func (r *run) endWithoutAnswer(reply reply, failure error) {
	if reply.Reasoning != "" {
		r.remember(Event{Type: Reasoned, Text: reply.Reasoning})
	}
	if failure == nil {
		r.remark(Noticed, "The model gave no answer.")
		r.remember(Event{Type: Measured, Usage: reply.Usage})
	}
}

// keep adds a message to the conversation, and saves it even if the turn was stopped.
func (r *run) keep(ctx context.Context, message *history.Message) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	err := r.history.Append(context.WithoutCancel(ctx), r.turn.ChatID, message)
	message.Whole = ""
	r.messages = append(r.messages, *message)
	return err
}
