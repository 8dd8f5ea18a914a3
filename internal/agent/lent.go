package agent

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"perch/internal/agent/brain"
	"perch/internal/agent/history"
	"perch/internal/llm"
	"perch/internal/watch"
)

// loan follows a brain that calls the servers itself. It hears of each call
// twice, in either order: from the brain, and from the gate.
type loan struct {
	*run
	servers map[string]json.RawMessage
	// round and results are the calls that have returned since none was running.
	round   []*call
	results []history.Message

	calls   watch.Monitor
	running []*lentCall
}

type lentCall struct {
	call
	// given is the id that the brain knows it by.
	given   string
	claimed bool // by a call at the gate
}

// errMustAnswer ends the run of a brain that gets nowhere with its tools.
var errMustAnswer = errors.New("the brain must answer without tools")

// stepPatience is how long a call at the gate waits for the brain's own word on it.
const stepPatience = 2 * time.Second

// begin borrows the servers until end.
func (l *loan) begin(ctx context.Context) (end func(), err error) {
	var revoke func()
	if l.servers, revoke, err = l.tools.HandOff(ctx, l.kit.handoff(), l.callerOf); err != nil {
		return nil, err
	}
	for _, tool := range l.offer.Tools {
		if l.mind.Reach == Ungated && l.servers[tool.ServerKey] == nil {
			l.warn(fmt.Sprintf("The server %s is left out, since it cannot be handed over without the gate.", tool.Server))
		}
	}
	return func() {
		revoke()
		for _, lent := range l.running {
			result := interrupted(lent.ID)
			logFailure("save a result", l.finish(ctx, &lent.Call, &result))
		}
	}, nil
}

// follow keeps and shows a step of the brain's.
func (l *loan) follow(ctx context.Context, step llm.Message) error {
	if step.Role == llm.ToolRole {
		return l.returned(ctx, step)
	}
	for _, finder := range finders {
		if l.kit.onDemand && step.Calls[0].Name == l.kit.finderName(finder.Name) {
			step.Calls[0].Name = finder.Name
		}
	}
	lent := &lentCall{given: step.Calls[0].ID}
	said := reply{Message: history.Message{Message: step}}
	lent.call = *l.target(&said)[0]
	if err := l.keep(ctx, &said.Message); err != nil {
		return err
	}
	l.turn.publish(Event{Type: Called, Call: &lent.Call})
	l.calls.Change(func() { l.running = append(l.running, lent) })
	return nil
}

func (l *loan) returned(ctx context.Context, step llm.Message) error {
	i := slices.IndexFunc(l.running, func(lent *lentCall) bool { return lent.given == step.CallID })
	if i < 0 {
		return nil
	}
	lent, result := l.running[i], Result{Text: l.tools.Credentials().Text(step.Text), IsError: step.IsError}
	l.calls.Change(func() { l.running = slices.Delete(l.running, i, i+1) })
	for _, image := range step.Images {
		result.Images = append(result.Images, image.Data)
	}
	message := l.resultMessage(lent.ID, result)
	if err := l.finish(ctx, &lent.Call, &message); err != nil {
		return err
	}
	l.round = append(l.round, &lent.call)
	l.results = append(l.results, message)
	if len(l.running) == 0 {
		l.endRound(l.round, l.results)
		l.round, l.results = nil, nil
	}
	if l.guard.mustAnswer {
		return errMustAnswer
	}
	return nil
}

// callerOf answers for one call that has reached the gate.
func (l *loan) callerOf(name string) Caller {
	tool, _ := l.kit.find(name)
	var known atomic.Pointer[history.Call]
	known.Store(&history.Call{Call: llm.Call{ID: brain.NewCallID(), Name: name, Arguments: "{}"}, Server: tool.Server, Tool: tool.Tool})
	caller := l.callerFor(name, known.Load)
	caller.Check = func(screened string, arguments json.RawMessage) error {
		if screened != name { // one that the call makes in its turn
			return nil
		}
		atGate := *known.Load()
		atGate.Arguments = cmp.Or(string(arguments), "{}")
		known.Store(l.claim(&atGate))
		if earlier, found := l.inherit(atGate.Call); found {
			return errors.New("it has run already in this turn, and returned: " + earlier.Text)
		}
		return nil
	}
	return caller
}

// claim finds a call at the gate among those that the brain has told of. It takes
// none with other arguments, so that the person approves what will really run.
func (l *loan) claim(atGate *history.Call) *history.Call {
	soon, cancel := context.WithTimeout(context.Background(), stepPatience)
	defer cancel()
	_ = l.calls.Await(soon, func() bool {
		i := slices.IndexFunc(l.running, func(lent *lentCall) bool { return !lent.claimed && digest(lent.Call.Call) == digest(atGate.Call) })
		if i >= 0 {
			atGate, l.running[i].claimed = &l.running[i].Call, true
		}
		return i >= 0
	})
	return atGate
}
