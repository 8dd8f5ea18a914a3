package setup

import (
	"context"
	"fmt"
	"path"
	"strings"
	"sync/atomic"

	"perch/internal/local/download"
	"perch/internal/local/engine"
	"perch/internal/local/hub"
	"perch/internal/local/supply"
)

// obtain completes a candidate's folder.
func (in *installer) obtain(ctx context.Context, c candidate, choice supply.Choice) error {
	if c.folder.complete() {
		return nil
	}
	var importer engine.Program
	var err error
	if c.folder.Checkpoint {
		if importer, err = in.advisor.supplier.Importer(ctx, choice); err != nil {
			return err
		}
	}
	if err := c.folder.save(); err != nil {
		return err
	}
	if err := in.download(ctx, c); err != nil || !c.folder.Checkpoint {
		return err
	}

	in.enter(Build, "Importing the safetensors weights through Ollama…")
	c.folder.Imported = path.Base(c.model.Repo) + "-Q8_0.gguf"
	var checkpoint []string
	for _, file := range c.folder.Weights {
		checkpoint = append(checkpoint, c.folder.path(file.Path))
	}
	switch err := importer.Import(ctx, checkpoint, c.folder.path(c.folder.Imported), in.buildLog); {
	case err == nil:
		return c.folder.markVerified(c.folder.Imported)
	case strings.Contains(err.Error(), "no space left"):
		return &download.FullError{Dir: c.folder.dir}
	default:
		return fmt.Errorf("cannot import %s: %w; see `perch logs build`, or choose a GGUF model", c.model.ID, err)
	}
}

func (in *installer) download(ctx context.Context, c candidate) error {
	pending := c.folder.pending()
	if len(pending) == 0 {
		return nil
	}
	total := totalSize(c.folder.files())
	var done atomic.Int64
	done.Store(total - totalSize(pending))
	for _, file := range pending {
		done.Add(download.Kept(c.folder.target(file)))
	}
	in.enter(Download, "Downloading %s…", c.model.Repo)
	defer in.watch(total, done.Load)()

	client := in.advisor.hub
	downloader := download.Downloader{Client: client.HTTP, BytesPerSecond: in.options.BytesPerSecond, Retry: download.Retry{Notify: client.Retry.Notify}}
	for _, file := range pending {
		want := c.folder.target(file)
		want.URL = client.URL(c.model.Repo, file.Path)
		others := done.Load() - download.Kept(want)
		var err error
		switch from, adopted := c.folder.adopt(ctx, file); {
		case adopted && from != want.Path:
			in.note("reused " + from)
		case adopted:
		case client.Offline():
			err = hub.ErrOffline
		default:
			err = downloader.Fetch(ctx, want, func(have int64) { done.Store(max(done.Load(), others+have)) })
		}
		if err != nil {
			return client.Explain(c.model.Repo, err)
		}
		done.Store(others + file.Size)
		if err := c.folder.markVerified(file.Path); err != nil {
			return err
		}
	}
	return nil
}
