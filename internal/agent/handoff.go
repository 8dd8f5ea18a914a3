package agent

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"perch/internal/agent/history"
	"perch/internal/agent/toolset"
	"perch/internal/llm"
	"perch/internal/tool"
	"perch/internal/watch"
)

// errMustAnswer ends the run of a model that calls the servers itself, once it gets nowhere with them.
var errMustAnswer = errors.New("the brain must answer without tools")

// stepTimeout is how long a call at the gate waits for the model to report it too.
const stepTimeout = 2 * time.Second

// handoff follows a model that calls the servers itself, as the Claude CLI does.
// It hears of each call twice, in either order: as a step of the model, and from the gate.
type handoff struct {
	calls    *dispatcher
	endRound func([]*call, []history.Message)

	// round and results are the calls that have returned since none was running.
	round   []*call
	results []history.Message

	mu      watch.Monitor
	running []*reportedCall
}

// reportedCall is a call that the model says it has made.
type reportedCall struct {
	*call
	// reportedID is the id by which the model will report its result.
	reportedID string
	// claimed says that it has been matched with a call at the gate.
	claimed bool
}

// begin returns the servers for the request, which work until end is called.
func (h *handoff) begin(ctx context.Context) (servers map[string]json.RawMessage, end func(), err error) {
	d := h.calls
	servers, revoke, err := d.host.HandOff(ctx, d.tools.Handoff(), h.callerOf)
	if err != nil {
		return nil, nil, err
	}
	for _, t := range d.tools.Tools {
		if d.tools.Handoff() == tool.EachDirect && servers[t.ServerKey] == nil {
			d.log.warn("The server %s is left out, since it cannot be handed over without the gate.", t.Server)
		}
	}
	return servers, func() {
		revoke()
		for _, c := range h.running {
			logFailure("save a result", d.log.addResult(ctx, &c.Call, new(d.message(c.ID, failed(history.Interrupted)))))
		}
	}, nil
}

// follow stores and shows a step of the model.
func (h *handoff) follow(ctx context.Context, step llm.Message) error {
	if step.Role == llm.ToolRole {
		return h.followResult(ctx, step)
	}
	d, made := h.calls, &step.Calls[0]
	for _, name := range []string{toolset.SearchTools, toolset.CallTool} {
		if d.tools.IsOnDemand() && made.Name == d.tools.BuiltInName(name) {
			made.Name = name
		}
	}
	reported, message := &reportedCall{reportedID: made.ID}, history.Message{Message: step}
	reported.call = d.resolve(&message, false)[0]
	if err := d.log.add(ctx, &message); err != nil {
		return err
	}
	d.log.turn.publish(Event{Type: Called, Call: &reported.Call})
	h.mu.Change(func() { h.running = append(h.running, reported) })
	return nil
}

func (h *handoff) followResult(ctx context.Context, step llm.Message) error {
	i := slices.IndexFunc(h.running, func(c *reportedCall) bool { return c.reportedID == step.CallID })
	if i < 0 {
		return nil
	}
	d, c := h.calls, h.running[i].call
	h.mu.Change(func() { h.running = slices.Delete(h.running, i, i+1) })
	result := tool.Result{Text: d.host.Credentials().Text(step.Text), IsError: step.IsError}
	for _, image := range step.Images {
		result.Images = append(result.Images, image.Data)
	}
	message := d.message(c.ID, result)
	if err := d.log.addResult(ctx, &c.Call, &message); err != nil {
		return err
	}
	h.round, h.results = append(h.round, c), append(h.results, message)
	if len(h.running) == 0 {
		h.endRound(h.round, h.results)
		h.round, h.results = nil, nil
	}
	return nil
}

// callerOf returns the caller of one call that has reached the gate.
func (h *handoff) callerOf(name string) tool.Caller {
	t, _ := h.calls.tools.Find(name)
	var known atomic.Pointer[history.Call]
	known.Store(&history.Call{Call: llm.Call{ID: llm.NewCallID(), Name: name, Arguments: "{}"}, Server: t.Server, Tool: t.Tool})
	caller := h.calls.asker.caller(name, known.Load)
	caller.Check = func(checked string, arguments json.RawMessage) error {
		if checked != name { // a call that this one makes
			return nil
		}
		atGate := *known.Load()
		atGate.Arguments = cmp.Or(string(arguments), "{}")
		known.Store(h.claim(&atGate))
		if earlier, found := h.calls.earlierResult(atGate.Call); found {
			return errors.New("it has run already in this turn, and returned: " + earlier.Text)
		}
		return nil
	}
	return caller
}

// claim finds a call at the gate among those that the model has reported. It takes
// none with other arguments, so that the person approves what will really run.
func (h *handoff) claim(atGate *history.Call) *history.Call {
	soon, cancel := context.WithTimeout(context.Background(), stepTimeout)
	defer cancel()
	_ = h.mu.Await(soon, func() bool {
		i := slices.IndexFunc(h.running, func(c *reportedCall) bool { return !c.claimed && c.Key() == atGate.Key() })
		if i >= 0 {
			atGate, h.running[i].claimed = &h.running[i].Call, true
		}
		return i >= 0
	})
	return atGate
}
