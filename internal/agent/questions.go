package agent

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	"perch/internal/agent/form"
	"perch/internal/agent/history"
)

// progressEvery spares the turn, which keeps its events, a server that reports every byte.
const progressEvery = 100 * time.Millisecond

// callerFor answers what the gate and the server ask during a call of a tool. about finds that call.
func (r *run) callerFor(name string, about func() *history.Call) Caller {
	attended, approved := r.request.Consent == AskPerson, r.approves(name)
	caller := Caller{Name: r.caller, Party: r.turn.ChatID, Progress: r.progress(about)}
	ask := func(ctx context.Context, approval Approval) (Decision, error) {
		switch {
		case r.approves(approval.Name):
			return Decision{Allow: true}, nil
		case !attended:
			return Decision{}, fmt.Errorf("the call was not run: it needs the user's approval, and there is nobody to ask; the user can add %s to the loop's allow, or pass --yes", approval.Name)
		case approval.Name != name:
			approval.Caution = strings.TrimSpace(fmt.Sprintf("It is running, and wants to call %s with %s. %s", approval.Name, approval.Arguments, approval.Caution))
		}
		call := about()
		return r.turn.ask(ctx, Event{Type: Asked, Call: call, Question: call.ID, MayRemember: approval.MayRemember, Caution: approval.Caution})
	}
	if approved || attended || r.request.Loop != "" {
		caller.Ask = ask
	}
	if approved || attended {
		caller.Sample = func(ctx context.Context, params json.RawMessage) (json.RawMessage, error) {
			return r.sample(ctx, about(), params, approved)
		}
	}
	if attended || r.request.Attended {
		caller.Elicit = func(ctx context.Context, params json.RawMessage) (json.RawMessage, error) {
			return r.elicit(ctx, about(), params)
		}
	}
	return caller
}

// approves reports whether --yes, or a loop's allow, stands in for the person.
func (r *run) approves(name string) bool {
	return r.request.Consent == ApproveAll || slices.ContainsFunc(r.request.Allow, func(pattern string) bool {
		matches, _ := path.Match(pattern, name)
		return matches
	})
}

func (r *run) progress(about func() *history.Call) func(Progress) {
	var mu sync.Mutex
	var burst int
	var since time.Time
	return func(progress Progress) {
		mu.Lock()
		defer mu.Unlock()
		if time.Since(since) > progressEvery {
			burst, since = 0, time.Now()
		}
		burst++
		if burst <= 5 || progress.Done == progress.Total {
			r.turn.publish(Event{Type: Progressed, Call: about(), Progress: &progress})
		}
	}
}

func (r *run) elicit(ctx context.Context, call *history.Call, params json.RawMessage) (json.RawMessage, error) {
	asked, err := form.Parse(params)
	if err != nil {
		return nil, err
	}
	switch decision, err := r.turn.ask(ctx, Event{Type: Elicited, Call: call, Question: rand.Text(), Form: asked}); {
	case err != nil:
		return nil, err
	case decision.Allow:
		return asked.Accept(decision.Values)
	case decision.Dismiss:
		return form.Cancel(), nil
	default:
		return form.Decline(), nil
	}
}

func (r *run) sample(ctx context.Context, call *history.Call, params json.RawMessage, approved bool) (json.RawMessage, error) {
	asked, err := ReadSample(params)
	if err != nil {
		return nil, err
	}
	if !approved {
		decision, err := r.turn.ask(ctx, Event{Type: Sampling, Call: call, Question: rand.Text(), Text: asked.String()})
		if err != nil {
			return nil, err
		}
		if !decision.Allow {
			return nil, errors.New("the user declined the sampling request")
		}
	}
	mind := r.mind
	if r.plan.Sampler != nil {
		if mind, err = r.plan.Sampler.Open(ctx, r.tellOfWait); err != nil {
			return nil, err
		}
	}
	return asked.answer(ctx, mind)
}
