package install

import (
	"context"
	"errors"
	"fmt"
	"path"
	"strings"
	"sync/atomic"

	"perch/internal/local/download"
	"perch/internal/local/engine"
	"perch/internal/local/hub"
	"perch/internal/local/provision"
)

// obtain completes a candidate's folder.
func (in *installer) obtain(ctx context.Context, c candidate, choice provision.Choice) error {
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
	if c.folder.Imported == "" {
		c.folder.Imported = path.Base(c.model.Repo) + "-Q8_0.gguf"
		c.folder.noteIfFound(c.folder.Imported)
	}
	if err := errors.Join(in.makeRoom(c.folder, c.folder.Imported), c.folder.save()); err != nil {
		return err
	}
	var checkpoint []string
	for _, file := range c.folder.Weights {
		checkpoint = append(checkpoint, c.folder.path(file.Path))
	}
	switch err := importer.Import(ctx, checkpoint, c.folder.path(c.folder.Imported), in.buildLog); {
	case err == nil:
		in.say("The .safetensors files in %s are no longer needed, and may be deleted.", c.folder.dir)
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

	for _, file := range pending {
		others := done.Load() - download.Kept(c.folder.target(file))
		if err := in.fetch(ctx, c.folder, file, func(have int64) { done.Store(max(done.Load(), others+have)) }); err != nil {
			return err
		}
		done.Store(others + file.Size)
		c.folder.sweep(file)
		if err := c.folder.markVerified(file.Path); err != nil {
			return err
		}
	}
	return nil
}

// fetch puts the right file in its place, from the hub only if it is nowhere on this machine.
func (in *installer) fetch(ctx context.Context, place *folder, file hub.File, progress func(int64)) error {
	want := place.target(file)
	if download.Holds(ctx, want.Path, want) {
		return nil
	}
	if ctx.Err() != nil { // the hash was not finished
		return context.Cause(ctx)
	}
	if err := in.makeRoom(place, file.Path); err != nil {
		return err
	}
	from, err := in.advisor.get(ctx, place, file, in.options.BytesPerSecond, progress)
	if from != "" {
		in.note("reused " + from)
	}
	return err
}

// get takes a copy of a file that is on this machine, and returns where that was, or else downloads it.
func (a *Advisor) get(ctx context.Context, place *folder, file hub.File, bytesPerSecond int64, progress func(int64)) (from string, err error) {
	if from, adopted := place.adopt(ctx, file); adopted {
		return from, nil
	}
	if a.hub.Offline() {
		return "", hub.ErrOffline
	}
	want := place.target(file)
	want.URL = a.hub.URL(place.Repo, file.Path)
	downloader := download.Downloader{
		Client: a.hub.HTTP, BytesPerSecond: bytesPerSecond, FirstByte: a.hub.FirstByte,
		Retry: download.Retry{Notify: a.hub.Retry.Notify},
	}
	return "", a.hub.Explain(place.Repo, downloader.Fetch(ctx, want, progress))
}

func (in *installer) makeRoom(place *folder, name string) error {
	moved, err := place.makeRoom(name)
	if moved != "" {
		in.say("%s was not this model's file, and is kept as %s.", name, moved)
	}
	return err
}
