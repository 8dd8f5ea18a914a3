package daemon

import (
	"context"
	"time"

	"perch/internal/agent"
	"perch/internal/agent/brain"
	"perch/internal/agent/history"
	"perch/internal/agent/loops"
	"perch/internal/agent/routing"
	"perch/internal/config"
	"perch/internal/local"
	"perch/internal/local/engine"
	"perch/internal/local/install"
)

func (d *daemon) buildAgent(chats *history.Store) {
	tools := hostedTools{d}
	d.brains = routing.New(routing.Options{Conceal: func(text string) string { return tools.Credentials().Text(text) }, Home: d.home, Settings: d.reload, Local: d.startLocal})
	d.chats = chats
	d.agent = agent.New(chats, tools, d.brains, d.questions)
	d.loops = loops.New(d.agent, chats)
}

// startLocal starts the local model if need be.
func (d *daemon) startLocal(ctx context.Context, cfg *config.Config, notify func(string)) (agent.Mind, error) {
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
	return d.localMind(d.model.Status()), nil
}

// localMind is the running model, which to the agent is one more URL.
func (d *daemon) localMind(status local.Status) agent.Mind {
	front := brain.Endpoint{Name: config.LocalBackend, URL: status.URLs.OpenAI, Key: d.model.Key(), Model: status.ModelID, NoProxy: true}
	mind := agent.Mind{Brain: brain.OpenAI{Endpoint: front}, Name: status.Model, Context: status.Context, NeverCuts: true}
	record, err := install.Load(d.home)
	mind.Slow = err != nil || record.Backend == engine.CPU
	if status.Tools != "native" {
		mind.Reach = agent.Described
	}
	return mind
}
