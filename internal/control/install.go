package control

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"perch/internal/config"
	"perch/internal/httpx"
	"perch/internal/local/catalog"
	"perch/internal/local/install"
)

// Install runs an install in this process, and then starts the model if start is set.
func (c Control) Install(ctx context.Context, options install.Options, start bool, ui install.UI) (err error) {
	if err := c.Home.Create(); err != nil {
		return err
	}
	job, err := install.Begin(ctx, c.Home, ui)
	if err != nil {
		return err
	}
	ctx, stop := job.Cancellable(ctx)
	defer stop()
	defer func() {
		if err != nil {
			err = cmp.Or(ctx.Err(), err) // an interruption shows as many other failures
		}
		job.End(err)
	}()
	if _, _, err := c.Prepare(!options.Delegated); err != nil {
		return err
	}
	if err := c.checkPort(ctx, options); err != nil {
		return err
	}
	record, err := job.Install(ctx, options, start)
	if err != nil || !start {
		return err
	}
	before, _ := c.Describe(ctx)
	if err = c.StartModel(ctx, nil); err == nil {
		err = c.AwaitModel(ctx)
	}
	switch {
	case err == nil:
		job.Started(record)
	case ctx.Err() == nil:
		if earlier := job.Revert(); earlier != "" {
			err = fmt.Errorf("%w; %s stays installed as it was", err, earlier)
			if before.Model.URLs.OpenAI != "" {
				_ = c.StartModel(ctx, nil) // its status tells of a fault
			}
		}
	}
	return err
}

// Prepare makes the home, and its config.yaml unless there is one, and records
// the PATH of the user's shell. It reports whether it wrote the file.
func (c Control) Prepare(fromShell bool) (cfg *config.Config, written bool, err error) {
	if err := c.Home.Create(); err != nil {
		return nil, false, err
	}
	if cfg, err = config.Load(c.Home); err != nil {
		return nil, false, err
	}
	if written, err = config.WriteTemplate(c.Home); err == nil && fromShell {
		err = config.RecordPath(c.Home)
	}
	return cfg, written, err
}

// checkPort finds a taken port before hours of downloading.
func (c Control) checkPort(ctx context.Context, options install.Options) error {
	if running, _ := c.Describe(ctx); options.Port != 0 && options.Port == running.Model.Port || options.Port == 0 && options.Host == "" {
		return nil
	}
	listener, err := httpx.Listen(cmp.Or(options.Host, httpx.Loopback), options.Port)
	if err != nil {
		return fmt.Errorf("cannot serve the model: %w; free the port, or choose another --port or --host", err)
	}
	return listener.Close()
}

// SpawnInstall starts an install as a process that outlives this one, and
// returns its pid once [install.ReadProgress] reports on it.
func (c Control) SpawnInstall(ctx context.Context, options install.Options, start bool) (pid int, err error) {
	if err := c.checkInstall(options); err != nil {
		return 0, err
	}
	args := []string{"setup", "--yes", "--delegated", fmt.Sprintf("--no-start=%t", !start), "--backend=" + options.Backend,
		"--model=" + options.Model, "--dir=" + options.Dir, "--model-dir=" + options.ModelDir}
	if options.Port != 0 {
		args = append(args, fmt.Sprintf("--port=%d", options.Port))
	}
	pid, exited, err := c.spawn(nil, args...)
	for ; err == nil && ctx.Err() == nil; time.Sleep(poll) {
		ended := len(exited) > 0
		var progress install.Progress
		progress, err = install.ReadProgress(c.Home)
		switch {
		case progress.PID == pid:
			return pid, nil
		case ended && progress.Running:
			err = install.ErrBusy
		case ended:
			err = fmt.Errorf("the install could not begin; check that the disk of %s has room, or run `perch setup` to see why", c.Home)
		}
	}
	return 0, cmp.Or(err, context.Cause(ctx))
}

// checkInstall refuses at once what the job would.
func (c Control) checkInstall(options install.Options) error {
	if err := c.Home.Create(); err != nil {
		return err
	}
	if progress, err := install.ReadProgress(c.Home); err != nil || progress.Running {
		return cmp.Or(err, install.ErrBusy)
	}
	models, err := catalog.Load()
	if err == nil && options.Model != "" {
		_, err = models.Find(options.Model)
	}
	return err
}
