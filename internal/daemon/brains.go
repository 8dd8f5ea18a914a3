package daemon

import (
	"context"
	"time"

	"perch/internal/config"
	"perch/internal/llm"
	"perch/internal/local"
)

// startLocal returns the local model once it is ready, and starts it if need be.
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
