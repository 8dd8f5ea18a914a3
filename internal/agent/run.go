package agent

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"perch/internal/agent/brain"
)

const systemPrompt = "You are a helpful assistant."

// maxSteps bounds the replies with calls in one turn.
const maxSteps = 25

// run is the state of a turn's goroutine.
type run struct {
	*Agent
	turn    *Turn
	caller  string
	request Request

	mind     Mind
	offered  []brain.Tool
	messages []brain.Message
	// warned holds the warnings that were given, each once a turn.
	warned []string
}

// toEnd runs the turn, and returns its last event.
func (r *run) toEnd(ctx context.Context) Event {
	switch err := r.converse(ctx); {
	case ctx.Err() != nil:
		return Event{Type: Stopped}
	case err != nil:
		return Event{Type: Failed, Text: err.Error()}
	default:
		return Event{Type: Done}
	}
}

func (r *run) notify(text string) { r.turn.publish(Event{Type: Noticed, Text: text}) }

func (r *run) converse(ctx context.Context) (err error) {
	if r.mind, err = r.route(ctx, r.request.Brain, r.notify); err != nil {
		return err
	}
	if r.offered, err = r.tools.List(ctx, r.notify); err != nil {
		return err
	}
	var lastRound string
	for step, mustAnswer := 1, false; ; step++ {
		reply, err := r.respond(ctx)
		if mustAnswer {
			reply.Calls = nil
		}
		if reply.Text != "" || len(reply.Calls) > 0 {
			err = errors.Join(err, r.keep(ctx, reply.Message))
		}
		if reply.CutOff {
			r.notify("The reply was cut off at the model's limit.")
		}
		if err != nil || len(reply.Calls) == 0 {
			return err
		}
		round, err := r.callAll(ctx, reply.Calls)
		switch {
		case err != nil:
			return err
		case round == lastRound:
			r.notify("The model repeats the same call, so it must now answer without tools.")
			mustAnswer, r.offered = true, nil
		case step == maxSteps:
			r.notify(fmt.Sprintf("The model has used tools %d times, so it must now answer without them.", maxSteps))
			mustAnswer, r.offered = true, nil
		}
		lastRound = round
	}
}

// respond gets the next reply, making room for it if need be.
func (r *run) respond(ctx context.Context) (brain.Reply, error) {
	emit := func(delta brain.Delta) {
		if delta.Reasoning != "" {
			r.turn.publish(Event{Type: Reasoned, Text: delta.Reasoning})
		}
		if delta.Text != "" {
			r.turn.publish(Event{Type: Said, Text: delta.Text})
		}
	}
	budgeted := r.offered
	if r.mind.NeverCuts { // it may describe tools briefly, and will say if they do not fit
		budgeted = nil
	}
	for crowded(size(r.messages, budgeted), r.mind.Context) {
		if !r.makeRoom() {
			if !r.mind.NeverCuts {
				r.warn(fmt.Sprintf("This message and the tools may not fit in the context of %s, which may then cut them without a word.", r.mind.Name))
			}
			break
		}
	}
	for {
		reply, err := r.mind.Respond(ctx, brain.Request{System: systemPrompt, Messages: r.messages, Tools: r.offered}, emit)
		if !r.mind.NeverCuts && wasCut(size(r.messages, r.offered), reply.PromptTokens) {
			r.warn(fmt.Sprintf("%s read only %d tokens of a longer prompt. Raise its context there, and set the backend's context in config.yaml.", r.mind.Name, reply.PromptTokens))
		}
		switch {
		case !errors.Is(err, brain.ErrTooLong):
			return reply, err
		case !r.makeRoom():
			return reply, fmt.Errorf("this message and %d tools do not fit in the context of %s; "+
				"send less, choose tools with include or exclude in config.yaml, or use a larger context", len(r.offered), r.mind.Name)
		}
	}
}

// makeRoom shrinks what the brain sees, and reports whether it could: earlier
// turns go first, and then the middle of this turn's results. The history keeps all.
func (r *run) makeRoom() (shrunk bool) {
	if shorter := withoutOlderTurns(r.messages); len(shorter) < len(r.messages) {
		r.messages = shorter
		r.warn("The start of this chat no longer fits in the model's context, and is left out.")
		return true
	}
	if r.messages, shrunk = withShorterResult(r.messages); shrunk {
		r.warn("The tools' results do not all fit in the model's context, and are shortened.")
	}
	return shrunk
}

func (r *run) warn(text string) {
	if !slices.Contains(r.warned, text) {
		r.warned = append(r.warned, text)
		r.notify(text)
	}
}

// callAll runs calls in order. It returns a digest of them and their results.
func (r *run) callAll(ctx context.Context, calls []brain.Call) (round string, err error) {
	for _, call := range calls {
		if ctx.Err() != nil {
			return "", ctx.Err()
		}
		r.turn.publish(Event{Type: Called, Call: &call})
		result := brain.Message{Role: brain.ToolRole, CallID: call.ID, IsError: true}
		if strings.TrimSpace(call.Arguments) == "" || json.Valid([]byte(call.Arguments)) {
			result.Text, result.IsError = r.tools.Call(ctx, r.caller, call, r.asker(call))
		} else {
			result.Text = "The call was not run: its arguments are cut off, or are not valid JSON."
		}
		result.Text = abridge(result.Text, resultLimit(r.mind.Context))
		if err := r.keep(ctx, result); err != nil {
			return "", err
		}
		r.turn.publish(Event{Type: Returned, Call: &call, Text: result.Text, IsError: result.IsError})
		round += call.Name + strings.Join(strings.Fields(call.Arguments), "") + result.Text
	}
	return round, nil
}

func (r *run) asker(call brain.Call) Asker {
	switch r.request.Consent {
	case ApproveAll:
		return func(context.Context, bool) (Decision, error) { return Decision{Allow: true}, nil }
	case AskPerson:
		return func(ctx context.Context, mayRemember bool) (Decision, error) {
			return r.turn.ask(ctx, call, mayRemember)
		}
	default:
		return nil
	}
}

// keep adds a message to the conversation, and saves it even if the turn was stopped.
func (r *run) keep(ctx context.Context, message brain.Message) error {
	r.messages = append(r.messages, message)
	return r.history.Append(context.WithoutCancel(ctx), r.turn.ChatID, message)
}
