package agent

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
	"golang.org/x/sync/errgroup"

	"perch/internal/agent/brain"
	"perch/internal/agent/history"
	"perch/internal/llm"
)

// call is a call that is about to run.
type call struct {
	history.Call
	// indirect says that the model made it through call_tool, and garbled that its arguments cannot be read.
	indirect, garbled bool
}

// mostAtOnce bounds the calls that run side by side.
const mostAtOnce = 8

// target gives a reply's calls ids of their own, and finds the tools that they are really for.
func (r *run) target(reply *reply) (calls []*call) {
	taken := map[string]bool{"": true}
	for _, message := range r.messages {
		taken[message.CallID] = true
		for _, earlier := range message.Calls {
			taken[earlier.ID] = true
		}
	}
	for i := range reply.Calls {
		made := &reply.Calls[i]
		if taken[made.ID] || len(made.ID) > 100 { // some servers count from one in every reply
			made.ID = brain.NewCallID()
		}
		taken[made.ID] = true
		if strings.TrimSpace(made.Arguments) == "" && (!reply.cutOff || i < len(reply.Calls)-1) {
			made.Arguments = "{}"
		}
		next := &call{Call: history.Call{Call: *made}}
		if inner := gjson.Get(made.Arguments, "name").Str; made.Name == callTool && inner != "" && brain.IsObject(made.Arguments) {
			arguments := gjson.Get(made.Arguments, "arguments")
			next.Name, next.Arguments, next.indirect = inner, "{}", true
			if arguments.String() != "" {
				next.Arguments = cmp.Or(arguments.Str, arguments.Raw)
			}
		}
		if tool, found := r.kit.find(next.Name); found {
			next.Name, next.Server, next.Tool = tool.Name, tool.Server, tool.Tool
		}
		next.garbled = !brain.IsObject(next.Arguments)
		calls, reply.Targets = append(calls, next), append(reply.Targets, next.Call)
	}
	return calls
}

// callAll runs calls, and returns their results in the same order. Those that
// only read run side by side. Any other runs alone, since the next may depend on it.
func (r *run) callAll(ctx context.Context, calls []*call) ([]history.Message, error) {
	results := make([]history.Message, len(calls))
	for next := 0; next < len(calls) && ctx.Err() == nil; {
		end := next + 1
		for end < len(calls) && r.kit.onlyReads(calls[next].Name) && r.kit.onlyReads(calls[end].Name) {
			end++
		}
		var group errgroup.Group
		group.SetLimit(mostAtOnce)
		for ; next < end && ctx.Err() == nil; next++ {
			call, result := calls[next], &results[next]
			r.turn.publish(Event{Type: Called, Call: &call.Call})
			earlier, isInherited := r.inherit(call.Call.Call)
			group.Go(func() error {
				if isInherited {
					*result = r.resultMessage(call.ID, Result{Text: earlier.Text, IsError: earlier.IsError, Structured: earlier.Structured})
				} else {
					*result = r.resultMessage(call.ID, r.execute(ctx, call))
				}
				return r.finish(ctx, &call.Call, result)
			})
		}
		if err := group.Wait(); err != nil {
			return nil, err
		}
	}
	return results, ctx.Err()
}

// inherit returns the result of a call that an earlier brain of this turn has made already.
func (r *run) inherit(call llm.Call) (earlier history.Message, found bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	earlier, found = r.inherited[digest(call)]
	if !found && !r.kit.onlyReads(call.Name) {
		r.inherited = nil // from here on, the same call may well be meant anew
	}
	return earlier, found
}

// finish stores a call's result, and shows it.
func (r *run) finish(ctx context.Context, call *history.Call, result *history.Message) error {
	err := r.keep(ctx, result)
	r.turn.publish(returned(call, *result))
	return err
}

func (r *run) execute(ctx context.Context, call *call) Result {
	arguments := gjson.Parse(call.Arguments)
	switch {
	case call.garbled:
		return failed("The call was not run: its arguments are cut off, or are not a JSON object.")
	case call.Name == readResult:
		return r.page(ctx, arguments)
	case call.Name == searchTools:
		return r.search(ctx, arguments)
	case call.Name == callTool:
		return failed(`The call was not run: give the tool's "name" and its "arguments".`)
	}
	result := r.tools.Call(ctx, call.Name, json.RawMessage(call.Arguments), r.callerFor(call.Name, func() *history.Call { return &call.Call }))
	if result.IsError && ctx.Err() != nil {
		return failed("%s", interrupted(call.ID).Text)
	}
	if tool, found := r.kit.find(call.Name); found && result.IsError && call.indirect {
		result.Text += "\n\nThe tool's arguments have this schema: " + within(string(portable(tool.InputSchema)), resultLimit(r.mind.Context)/bytesPerToken/2)
	}
	return result
}

// digest is the same for two calls that differ only in their ids, and in the layout of their JSON.
func digest(call llm.Call) string {
	return call.Name + " " + cmp.Or(gjson.Get(call.Arguments, `@pretty:{"sortKeys":true}|@ugly`).Raw, call.Arguments)
}

// resultsByDigest returns the results of the calls in messages, less those of readings that a later call may have outdated.
func (k *toolkit) resultsByDigest(messages []history.Message) map[string]history.Message {
	changes, readings := map[string]history.Message{}, map[string]history.Message{}
	var made []history.Call
	for _, message := range replayable(messages) {
		made = append(made, message.Targets...)
		switch i := slices.IndexFunc(made, func(call history.Call) bool { return call.ID == message.CallID }); {
		case i < 0:
		case k.onlyReads(made[i].Name):
			readings[digest(made[i].Call)] = message
		default:
			changes[digest(made[i].Call)] = message
			clear(readings)
		}
	}
	maps.Copy(changes, readings)
	return changes
}
