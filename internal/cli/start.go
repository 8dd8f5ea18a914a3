package cli

import (
	"context"
	"net"
	"time"

	"github.com/spf13/cobra"
)

func (a *app) startCommand() *cobra.Command {
	var workers []string
	cmd := a.command("start", "Start the installed model", cobra.NoArgs, func(ctx context.Context, _ []string) error {
		for _, worker := range workers {
			if host, port, err := net.SplitHostPort(worker); err != nil || host == "" || port == "" {
				return usagef("the worker %q is not HOST:PORT", worker)
			}
		}
		if _, err := a.settings(); err != nil {
			return err
		}
		if err := a.startModel(ctx, workers); err != nil {
			return err
		}
		return a.reportModel(ctx)
	})
	cmd.Flags().StringSliceVar(&workers, "rpc", nil, "spread the model over llama.cpp's RPC workers, as HOST:PORT,…")
	return a.reporting(cmd)
}

// startModel returns when the model is ready.
func (a *app) startModel(ctx context.Context, workers []string) error {
	if err := a.StartModel(ctx, workers); err != nil {
		return err
	}
	defer time.AfterFunc(500*time.Millisecond, func() { a.warn("Loading the model…") }).Stop()
	return a.AwaitModel(ctx)
}

func (a *app) stopCommand() *cobra.Command {
	return a.reporting(a.command("stop", "Stop the model, and free its memory", cobra.NoArgs, func(ctx context.Context, _ []string) error {
		if err := a.StopModel(ctx); err != nil {
			return err
		}
		status, err := a.Status(ctx)
		if err != nil {
			return err
		}
		return a.report(status, func() { a.print("The model is stopped.") })
	}))
}
