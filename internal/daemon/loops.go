package daemon

import (
	"context"
	"log/slog"
	"os"
	"time"
)

// settingsPoll is how soon a loop that was added to config.yaml begins.
const settingsPoll = time.Second

// tendAgent does the agent's unattended work until ctx ends.
func (d *daemon) tendAgent(ctx context.Context) {
	defer d.loops.Close()
	ticker := time.NewTicker(settingsPoll)
	defer ticker.Stop()
	// Nobody is there to ask for the settings after an edit.
	var seen os.FileInfo
	for {
		now, _ := os.Stat(d.home.Config())
		if (now == nil) != (seen == nil) || now != nil && (!now.ModTime().Equal(seen.ModTime()) || now.Size() != seen.Size()) {
			if _, err := d.reload(); err != nil {
				slog.Warn("the settings cannot be read, so the loops stay as they were", "error", err)
			}
		}
		select {
		case <-ticker.C:
			seen = now
		case <-ctx.Done():
			return
		}
	}
}
