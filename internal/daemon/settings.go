package daemon

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"time"

	"perch/internal/backoff"
	"perch/internal/config"
	"perch/internal/host"
	"perch/internal/host/gateway"
)

// reload reads the settings and applies them. Everything that depends on them
// calls it first, which is how an edit takes effect without a restart.
func (d *daemon) reload() (*config.Config, error) {
	d.reloading.Lock()
	defer d.reloading.Unlock()
	if d.closing {
		return nil, errors.New("perch is shutting down")
	}
	stamp := d.stamp() // taken first, so that an edit during the reading is not missed
	defer d.applied.Store(&stamp)
	cfg, err := config.Load(d.home)
	if err != nil {
		return nil, err
	}
	for i, server := range cfg.MCP.Servers {
		if gateway.IsOwn(server, cfg.Secrets, d.home, d.port) {
			cfg.MCP.Servers[i].Problem = host.ErrHostsItself.Error()
		}
	}
	if err := d.host.Apply(d.withPython(cfg)); err != nil {
		return nil, err
	}
	d.loops.Apply(cfg.Loops)
	d.searcher.apply(cfg)
	return cfg, nil
}

// stamp tells one version of config.yaml and .env from the next.
type stamp [2]struct{ modified, size int64 }

func (d *daemon) stamp() (s stamp) {
	for i, path := range d.settingsFiles {
		if info, err := os.Stat(path); err == nil {
			s[i].modified = info.ModTime().UnixNano()
			s[i].size = info.Size()
		}
	}
	return s
}

// refresh reloads only if the files have changed. It is cheap enough for every call through the gateway.
func (d *daemon) refresh() {
	if applied := d.applied.Load(); applied == nil || *applied != d.stamp() {
		if _, err := d.reload(); err != nil {
			slog.Warn("the settings cannot be read, so all stays as it was", "error", err)
		}
	}
}

// settingsPoll is how soon an edit reaches the loops, and the gateway's clients that only listen.
const settingsPoll = time.Second

// followSettings applies edits until ctx ends.
func (d *daemon) followSettings(ctx context.Context) {
	for backoff.Sleep(ctx, settingsPoll) == nil {
		d.refresh()
		if d.python.Refresh() { // a session that is killed cannot say so
			d.pythonChanged()
		}
	}
}
