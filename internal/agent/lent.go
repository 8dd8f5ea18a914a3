package agent

import (
	"context"
	"errors"
	"slices"
	"time"

	"perch/internal/agent/brain"
	"perch/internal/agent/history"
	"perch/internal/watch"
)

// loan follows a brain that calls the servers itself. It hears of each call
// twice, in either order: from the brain, and from the gate if that has a question.
type loan struct {
	*run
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

// stepPatience is how long the gate's question waits for the brain's own word on its call.
const stepPatience = 2 * time.Second

// follow keeps and shows a step of the brain's.
func (l *loan) follow(ctx context.Context, step brain.Message) error {
	if step.Role == brain.ToolRole {
		return l.returned(ctx, step)
	}
	lent := &lentCall{given: step.Calls[0].ID}
	if i := slices.IndexFunc(l.offer.Tools, func(tool Tool) bool { return brain.ClaudeName(tool.Server, tool.Own) == step.Calls[0].Name }); i >= 0 {
		step.Calls[0].Name = l.offer.Tools[i].Name
	}
	said := reply{Message: history.Message{Message: step}}
	lent.call = *l.target(&said)[0]
	if err := l.keep(ctx, &said.Message); err != nil {
		return err
	}
	l.turn.publish(Event{Type: Called, Call: &lent.Call})
	l.calls.Change(func() { l.running = append(l.running, lent) })
	return nil
}

func (l *loan) returned(ctx context.Context, step brain.Message) error {
	i := slices.IndexFunc(l.running, func(lent *lentCall) bool { return lent.given == step.CallID })
	if i < 0 {
		return nil
	}
	lent, result := l.running[i], Result{Text: step.Text, IsError: step.IsError}
	l.calls.Change(func() { l.running = slices.Delete(l.running, i, i+1) })
	for _, image := range step.Images {
		result.Images = append(result.Images, image.Data)
	}
	message := l.resultMessage(lent.ID, result)
	if err := l.finish(ctx, &lent.Call, &message); err != nil {
		return err
	}
	if l.round, l.results = append(l.round, &lent.call), append(l.results, message); len(l.running) == 0 {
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
	var known *history.Call
	return l.callerFor(name, func(arguments string) (call *history.Call) {
		if l.calls.Look(func() { call = known }); call == nil {
			call = l.claim(name, arguments)
			l.calls.Change(func() { known = call })
		}
		return call
	})
}

// claim finds the running call that the gate means. With arguments it takes no
// other, so that the person approves what will really run.
func (l *loan) claim(name, arguments string) *history.Call {
	tool, _ := l.kit.find(name)
	found := &history.Call{Call: brain.Call{ID: brain.NewCallID(), Name: name, Arguments: arguments}, Server: tool.Server, Tool: tool.Own}
	soon, cancel := context.WithTimeout(context.Background(), stepPatience)
	defer cancel()
	_ = l.calls.Await(soon, func() bool {
		for _, lent := range l.running {
			if !lent.claimed && lent.Name == name && (arguments == "" || digest(lent.Call.Call) == digest(found.Call)) {
				found, lent.claimed = &lent.Call, arguments != ""
				return true
			}
		}
		return false
	})
	return found
}

// end closes the calls that the brain left without a result.
func (l *loan) end(ctx context.Context) {
	for _, lent := range l.running {
		result := interrupted(lent.ID)
		logFailure("save a result", l.finish(ctx, &lent.Call, &result))
	}
}
