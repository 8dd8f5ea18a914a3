package daemon

import (
	"context"
	"errors"
	"net/http"
	"time"

	"perch/internal/agent/routing"
	"perch/internal/api"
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

func (d *daemon) serveBrains(mux *http.ServeMux) {
	api.Brains.Serve(mux, func(context.Context, api.None) (routing.Overview, error) { return d.brains.Overview() })
	api.ListModels.Serve(mux, func(ctx context.Context, backend string) (api.Listing, error) {
		targets, err := d.brains.Models(ctx, backend)
		if refusal, refused := errors.AsType[*llm.Error](err); refused {
			return api.Listing{Refusal: refusal.Error(), Status: refusal.Status}, nil
		}
		return api.Listing{Targets: targets}, err
	})
}
