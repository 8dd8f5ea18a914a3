package daemon

import (
	"context"
	"time"

	"perch/internal/agent"
	"perch/internal/agent/history"
	"perch/internal/agent/loops"
	"perch/internal/agent/routing"
	"perch/internal/config"
	"perch/internal/llm"
	"perch/internal/local"
)

func (d *daemon) buildAgent(chats *history.Store) {
	tools := hostedTools{d}
	d.brains = routing.New(routing.Options{Home: d.home, Settings: d.reload, Local: d.startLocal})
	d.chats = chats
	d.agent = agent.New(chats, tools, d.brains, d.questions)
	d.loops = loops.New(d.agent, chats)
}

// startLocal starts the local model if need be.
func (d *daemon) startLocal(ctx context.Context, cfg *config.Config, notify func(string)) (llm.Model, error) {
	if !d.model.Follows(cfg.Local) {
		if err := d.model.Start(ctx, cfg.Local, nil); err != nil {
			return nil, err
		}
	}
	if status := d.model.Status(); status.State == local.Loading || status.Next == status.Model {
		defer time.AfterFunc(noticeAfter, func() { notify("Loading the model…") }).Stop()
		if err := d.model.AwaitReady(ctx); err != nil {
			return nil, err
		}
	}
	return d.model, nil
}
