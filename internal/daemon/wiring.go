package daemon

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"perch/internal/agent"
	"perch/internal/agent/brain"
	"perch/internal/host"
	"perch/internal/host/toolsearch"
)

// noticeAfter is how long a turn waits in silence before it says what for.
const noticeAfter = time.Second

// hostedTools implements [agent.Tools].
type hostedTools struct{ host *host.Host }

func (t hostedTools) List(ctx context.Context, notify func(string)) (offer agent.Offer, err error) {
	soon, cancel := context.WithTimeout(ctx, noticeAfter)
	defer cancel()
	if t.host.Settle(soon) != nil {
		var starting []string
		for _, server := range t.host.Servers() {
			if server.State == host.Starting {
				starting = append(starting, server.Name)
			}
		}
		notify("Waiting for MCP servers to start: " + strings.Join(starting, ", ") + "…")
		if err := t.host.Settle(ctx); err != nil {
			return offer, err
		}
	}
	for _, server := range t.host.Servers() {
		if server.State == host.Failed {
			notify(fmt.Sprintf("The server %s is left out: %s", server.Name, server.Error))
		}
	}
	for _, tool := range t.host.Tools() {
		if !tool.Denied {
			offer.Tools = append(offer.Tools, agent.Tool{
				Tool:   brain.Tool{Name: tool.Name, Description: tool.Description, Schema: tool.InputSchema},
				Server: tool.Server, Own: tool.Tool, ReadOnly: tool.ReadOnly,
			})
		}
	}
	return offer, nil
}

func (t hostedTools) Call(ctx context.Context, name string, arguments json.RawMessage, caller agent.Caller) agent.Result {
	request := host.Call{Name: name, Arguments: arguments, Caller: caller.Name}
	if caller.Ask != nil {
		request.Ask = func(ctx context.Context, question host.Question) (host.Answer, error) {
			decision, err := caller.Ask(ctx, agent.Approval{Arguments: arguments, MayRemember: question.MayRemember})
			return host.Answer{Allow: decision.Allow, Always: decision.Always, Reason: decision.Reason}, err
		}
	}
	result, err := t.host.Call(ctx, request)
	if err != nil {
		return agent.Result{Text: err.Error(), IsError: true}
	}
	return agent.Result{Text: result.Text, IsError: result.IsError}
}

func (t hostedTools) Search(_ context.Context, query string, limit int) (names []string, err error) {
	var docs []toolsearch.Doc
	named := map[[2]string]string{}
	for _, tool := range t.host.Tools() {
		docs = append(docs, toolsearch.Doc{Server: tool.Server, Name: tool.Tool, Description: tool.Description, Schema: tool.InputSchema})
		named[[2]string{tool.Server, tool.Tool}] = tool.Name
	}
	index := toolsearch.New()
	index.Update(docs)
	for _, doc := range index.Search(context.Background(), query, limit).Docs {
		names = append(names, named[[2]string{doc.Server, doc.Name}])
	}
	return names, nil
}

func (t hostedTools) Read(context.Context, string, string) (agent.Result, error) {
	return agent.Result{}, errors.ErrUnsupported
}

func (t hostedTools) Lend(context.Context, bool, func(string) agent.Caller) (map[string]json.RawMessage, func(), error) {
	return nil, nil, errors.ErrUnsupported
}
