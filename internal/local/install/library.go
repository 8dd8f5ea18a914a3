package install

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"time"

	"perch/internal/local/catalog"
	"perch/internal/local/gguf"
	"perch/internal/local/hub"
)

// candidate is a model and the folder that it would go to.
type candidate struct {
	model  catalog.Model
	folder *folder
}

// find looks a model up without the network. ownDir, if set, is its folder.
func (a *Advisor) find(name, ownDir string) (candidate, error) {
	model, err := a.catalog.Find(name)
	if err != nil {
		return candidate{}, err
	}
	place, err := a.folderOf(model, ownDir)
	return candidate{model, place}, err
}

func (a *Advisor) folderOf(model catalog.Model, ownDir string) (*folder, error) {
	if model.Path != "" {
		return &folder{}, nil
	}
	if model.ID == a.installed.Model && a.dir == a.installed.Dir {
		ownDir = cmp.Or(ownDir, a.installed.ModelDir)
	}
	usual := modelDir(a.dir, model)
	place, err := openFolder(cmp.Or(ownDir, usual))
	if err != nil {
		return nil, err
	}
	if place.Model != model.ID { // another model's receipt says nothing of this one
		place = &folder{dir: place.dir, Verified: map[string]time.Time{}}
	}
	place.shared = place.dir != usual
	return place, nil
}

// resolve learns a candidate's files and its real figures: from the disk if it
// is all there, and else from the hub.
func (a *Advisor) resolve(ctx context.Context, c *candidate) (err error) {
	if c.model.Path != "" {
		c.model, err = measure(c.model, hub.Shards(c.model.Path))
		return err
	}
	if len(c.folder.Weights) == 0 || len(c.folder.pending()) > 0 {
		selection, err := a.selectFiles(ctx, c.model)
		if err != nil {
			return err
		}
		c.folder.assign(c.model, selection)
	}
	inCatalog := c.model.DownloadGB > 0 && c.model.Checkpoint == c.folder.Checkpoint && c.model.Architecture != ""
	c.model.DownloadGB = float64(totalSize(c.folder.files())) / 1e9
	c.model.File, c.model.Checkpoint = c.folder.Weights[0].Path, c.folder.Checkpoint
	if c.folder.Projector != nil {
		c.model.ProjectorGB = float64(c.folder.Projector.Size) / 1e9
	}
	switch {
	case c.folder.complete():
		c.model, err = measure(c.model, c.folder.gguf())
	case !inCatalog:
		c.model, err = a.measureRemote(ctx, *c)
	}
	return err
}

func (a *Advisor) selectFiles(ctx context.Context, model catalog.Model) (hub.Selection, error) {
	guesses := hub.CheckpointFiles
	if model.File != "" {
		guesses = hub.Shards(model.File)
	}
	listing, err := a.hub.List(ctx, model.Repo, guesses)
	if err != nil {
		return hub.Selection{}, err
	}
	selection, err := hub.Choose(model.Repo, listing, model.Quant)
	for i := 0; err == nil && i < len(selection.Weights); i++ {
		selection.Weights[i], err = a.hub.Describe(ctx, model.Repo, selection.Weights[i])
	}
	if err == nil && selection.Projector != nil {
		*selection.Projector, err = a.hub.Describe(ctx, model.Repo, *selection.Projector)
	}
	return selection, err
}

// measure returns model with the figures of its GGUF files on disk.
func measure(model catalog.Model, shards []string) (catalog.Model, error) {
	var size int64
	for _, path := range shards {
		info, err := os.Stat(path)
		if err != nil {
			return model, fmt.Errorf("a part of the model is missing: %w; put all its parts in one folder", err)
		}
		size += info.Size()
	}
	header, err := gguf.ReadFile(shards[0])
	return withHeader(model, header, size, err)
}

// withHeader applies the result of reading a header. A file that is as its
// publisher listed it may be of a format newer than perch, so it is judged by
// its size, and the rest is left to the engine. A file of the user's must be readable.
func withHeader(model catalog.Model, header gguf.Header, size int64, err error) (catalog.Model, error) {
	_, unreadable := errors.AsType[gguf.FormatError](err)
	switch {
	case unreadable && model.Path != "":
		return model, fmt.Errorf("%w; check the path, or download the file again", err)
	case unreadable:
		header = gguf.Header{Architecture: model.Architecture, Context: model.MaxContext}
		model.Caveat = fmt.Sprintf("judged by its size alone, and may not load (%v)", err)
	case err != nil:
		return model, err
	}
	return model.WithHeader(header, size), nil
}

// measureRemote returns a candidate's model with the figures of its header on the hub.
func (a *Advisor) measureRemote(ctx context.Context, c candidate) (catalog.Model, error) {
	files := c.folder.Weights
	head := files[max(0, slices.IndexFunc(files, func(f hub.File) bool { return f.Path == "config.json" }))]
	open := func() (io.ReadCloser, error) { return a.hub.Open(ctx, c.model.Repo, head) }
	if c.folder.verified(head.Path) {
		open = func() (io.ReadCloser, error) { return os.Open(c.folder.path(head.Path)) }
	}
	content, err := open()
	if err != nil {
		return c.model, err
	}
	defer content.Close()
	if c.folder.Checkpoint {
		return c.model.WithCheckpoint(content, totalSize(files))
	}
	header, err := gguf.Read(content, head.Size)
	return withHeader(c.model, header, totalSize(files), err)
}
