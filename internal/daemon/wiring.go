package daemon

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"perch/internal/agent"
	"perch/internal/agent/brain"
	"perch/internal/config"
	"perch/internal/host"
	"perch/internal/local"
)

// noticeAfter is how long a turn waits in silence before it says what for.
const noticeAfter = time.Second

// route implements [agent.Router].
func (d *daemon) route(ctx context.Context, target string, notify func(string)) (agent.Mind, error) {
	cfg, err := d.reload()
	if err != nil {
		return agent.Mind{}, err
	}
	route, err := cfg.LLM.ChatRoute(target)
	switch {
	case err != nil:
		return agent.Mind{}, err
	case route.IsLocal():
		return d.localMind(ctx, cfg, notify)
	case route.Backend.HTTP == "" || route.Backend.Format == "anthropic":
		return agent.Mind{}, fmt.Errorf("the backend %q is not an OpenAI-compatible URL, and perch chats through no other kind; choose another brain", route.Name)
	}
	remote := brain.OpenAI{Name: route.Name, Model: route.Model}
	if remote.URL, _, err = cfg.Secrets.Expand(route.Backend.HTTP); err == nil && route.Backend.APIKeyEnv != "" {
		remote.Key, err = cfg.Secrets.Lookup(route.Backend.APIKeyEnv)
	}
	return agent.Mind{Brain: remote, Name: route.String(), Context: route.Backend.Context}, err
}

// localMind starts the local model if need be. To the agent it is one more URL.
func (d *daemon) localMind(ctx context.Context, cfg *config.Config, notify func(string)) (agent.Mind, error) {
	if !d.model.Follows(cfg.Local) {
		if err := d.model.Start(ctx, cfg.Local, nil); err != nil {
			return agent.Mind{}, err
		}
	}
	if status := d.model.Status(); status.State == local.Loading || status.Next == status.Model {
		defer time.AfterFunc(noticeAfter, func() { notify("Loading the model…") }).Stop()
		if err := d.model.AwaitReady(ctx); err != nil {
			return agent.Mind{}, err
		}
	}
	status := d.model.Status()
	front := brain.OpenAI{Name: config.LocalBackend, URL: status.URLs.OpenAI, Key: d.model.Key(), Model: status.ModelID, NoProxy: true}
	return agent.Mind{Brain: front, Name: status.Model, Context: status.Context, NeverCuts: true}, nil
}

// hostedTools implements [agent.Tools].
type hostedTools struct{ host *host.Host }

func (t hostedTools) List(ctx context.Context, notify func(string)) (tools []brain.Tool, err error) {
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
			return nil, err
		}
	}
	for _, server := range t.host.Servers() {
		if server.State == host.Failed {
			notify(fmt.Sprintf("The server %s is left out: %s", server.Name, server.Error))
		}
	}
	for _, tool := range t.host.Tools() {
		if !tool.Denied {
			tools = append(tools, brain.Tool{Name: tool.Name, Description: tool.Description, Schema: tool.InputSchema})
		}
	}
	return tools, nil
}

func (t hostedTools) Call(ctx context.Context, caller string, call brain.Call, ask agent.Asker) (text string, failed bool) {
	request := host.Call{Name: call.Name, Arguments: json.RawMessage(call.Arguments), Caller: caller}
	if ask != nil {
		request.Ask = func(ctx context.Context, question host.Question) (host.Answer, error) {
			decision, err := ask(ctx, question.MayRemember)
			return host.Answer(decision), err
		}
	}
	result, err := t.host.Call(ctx, request)
	if err != nil {
		return err.Error(), true
	}
	return result.Text, result.IsError
}
