package control

import (
	"context"
	"errors"

	"perch/internal/api"
	"perch/internal/local/install"
)

// StartModel has the daemon begin to load the installed model. rpc lists
// llama.cpp's workers; nil keeps those of a running model.
func (c Control) StartModel(ctx context.Context, rpc []string) error {
	if _, err := install.Load(c.Home); err != nil {
		return err
	}
	if _, err := c.EnsureDaemon(ctx); err != nil {
		return err
	}
	_, err := api.StartModel.Call(ctx, c.Client, api.Start{RPC: rpc})
	return err
}

// AwaitModel waits until the model is ready, or cannot load.
func (c Control) AwaitModel(ctx context.Context) error {
	_, err := api.AwaitModel.Call(ctx, c.Client, api.None{})
	if err == nil {
		install.ForgetFailure(ctx, c.Home)
	}
	return err
}

// StopModel ends the engine and closes its front. The daemon stays.
func (c Control) StopModel(ctx context.Context) error {
	if _, err := api.StopModel.Call(ctx, c.Client, api.None{}); !errors.Is(err, api.ErrNoDaemon) {
		return err
	}
	return nil
}

// RemoveModel deletes a model's files, stopping it first if it is the installed one.
func (c Control) RemoveModel(ctx context.Context, name, dir string) (freed int64, err error) {
	if err := c.Home.Create(); err != nil {
		return 0, err
	}
	return install.Remove(ctx, c.Home, name, dir, func() error { return c.StopModel(ctx) })
}
