package daemon

import (
	"context"
	"encoding/json"
	"strings"
	"time"

	"perch/internal/agent"
	"perch/internal/agent/brain"
	"perch/internal/host"
)

// noticeAfter is how long a turn waits in silence before it says what for.
const noticeAfter = time.Second

// hostedTools implements [agent.Tools].
type hostedTools struct{ *daemon }

func (t hostedTools) List(ctx context.Context, notify func(string)) (offer agent.Offer, err error) {
	soon, cancel := context.WithTimeout(ctx, noticeAfter)
	defer cancel()
	if t.host.Await(soon, host.TurnGrace) != nil {
		var starting []string
		for _, server := range t.host.Servers() {
			if server.State == host.Starting && server.Tools == 0 {
				starting = append(starting, server.Name)
			}
		}
		notify("Waiting for MCP servers to start: " + strings.Join(starting, ", ") + "…")
		if err := t.host.Await(ctx, host.TurnGrace); err != nil {
			return offer, err
		}
	}
	offer.Instructions, offer.Absences = t.host.Instructions(), t.host.Absences()
	for _, tool := range t.host.Tools() {
		if !tool.Denied {
			offer.Tools = append(offer.Tools, agent.Tool{
				Tool:   brain.Tool{Name: tool.Name, Description: tool.Description, Schema: tool.InputSchema},
				Server: tool.Server, Own: tool.Tool, AtGateway: tool.GatewayName, ReadOnly: tool.ReadOnly,
			})
		}
	}
	return offer, nil
}

func (t hostedTools) Search(ctx context.Context, query string, limit int) (matches []agent.Match, err error) {
	found, _ := t.host.Matches(ctx, query, limit)
	for _, match := range found {
		matches = append(matches, agent.Match{Name: match.Name, Clear: match.Clear})
	}
	return matches, nil
}

func (t hostedTools) Call(ctx context.Context, name string, arguments json.RawMessage, caller agent.Caller) agent.Result {
	result, err := t.host.Call(ctx, name, arguments, hostCaller(caller))
	if err != nil {
		return agent.Result{Text: err.Error(), IsError: true}
	}
	return agentResult(t.host.Conceal(result))
}

func (t hostedTools) Read(ctx context.Context, server, uri string) (agent.Result, error) {
	result, err := t.host.Read(ctx, server, uri)
	return agentResult(t.host.Conceal(result)), err
}

func (t hostedTools) Conceal(text string) string { return t.host.Conceal(host.Result{Text: text}).Text }

func agentResult(result host.Result) agent.Result {
	return agent.Result{Text: result.Text, IsError: result.IsError, Images: result.Images, Structured: result.Structured}
}

func hostCaller(caller agent.Caller) host.Caller {
	converted := host.Caller{Name: caller.Name, Party: caller.Party, Screen: caller.Screen, Elicit: caller.Elicit, Sample: caller.Sample}
	if caller.Progress != nil {
		converted.Progress = func(progress host.Progress) { caller.Progress(agent.Progress(progress)) }
	}
	if caller.Ask != nil {
		converted.Ask = func(ctx context.Context, question host.Question) (host.Answer, error) {
			decision, err := caller.Ask(ctx, agent.Approval{
				Name: question.Tool.Name, Arguments: question.Arguments, MayRemember: question.MayRemember, Caution: question.Caution,
			})
			return host.Answer{Allow: decision.Allow, Always: decision.Always, Reason: decision.Reason}, err
		}
	}
	return converted
}

// sample answers a sampling that the person has allowed at the host's desk.
func (d *daemon) sample(ctx context.Context, params json.RawMessage) (json.RawMessage, error) {
	sample, err := agent.ReadSample(params)
	if err != nil {
		return nil, err
	}
	return d.agent.Sample(ctx, sample)
}
