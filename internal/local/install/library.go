package install

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"perch/internal/config"
	"perch/internal/home"
	"perch/internal/local/catalog"
	"perch/internal/local/gguf"
	"perch/internal/local/hub"
)

// library is the folder of models, with the catalog and the hub that it is filled from.
type library struct {
	dir       string
	installed *Record
	catalog   catalog.Catalog
	hub       *hub.Client
}

// candidate is a model that may be installed, and the folder that it goes to.
type candidate struct {
	model catalog.Model
	dir   *modelDir
}

// openLibrary uses dir as the folder of models. If that is empty, it uses the last install's, or the default.
func openLibrary(h home.Home, dir string) (l *library, err error) {
	l = &library{}
	if l.installed, err = loadRecord(h); err != nil {
		return nil, err
	}
	state, _ := loadState(h)
	if l.dir, err = home.Abs(cmp.Or(dir, l.installed.Dir, cmp.Or(state.Unfinished, &target{}).Dir, DefaultDir)); err != nil {
		return nil, err
	}
	if l.catalog, err = catalog.Load(); err != nil {
		return nil, err
	}
	secrets, _, err := config.LoadSecrets(h)
	if err != nil {
		return nil, err
	}
	// The environment comes before the saved settings, so that one command can be pointed at a mirror.
	l.hub, err = hub.FromEnvironment(func(name string) string {
		saved, _ := secrets.Lookup(name)
		return cmp.Or(os.Getenv(name), saved)
	})
	return l, err
}

// find looks a model up without the network. ownDir, if set, is the folder that the user named for it.
func (l *library) find(name, ownDir string) (c candidate, err error) {
	c.dir = &modelDir{}
	if c.model, err = l.catalog.Find(name); err != nil || c.model.Path != "" {
		return c, err
	}
	if c.model.ID == l.installed.Model && l.dir == l.installed.Dir {
		ownDir = cmp.Or(ownDir, l.installed.ModelDir)
	}
	usual := filepath.Join(l.dir, strings.NewReplacer("/", "--", ":", "--").Replace(c.model.ID))
	dir, err := openModelDir(cmp.Or(ownDir, usual))
	if err != nil {
		return c, err
	}
	if dir.Model != c.model.ID { // another model's manifest says nothing about this one
		dir = newModelDir(dir.root)
	}
	dir.shared = dir.root != usual
	return candidate{c.model, dir}, nil
}

// extraModels names the models that are on disk and not in the catalog.
func (l *library) extraModels() (names []string) {
	entries, _ := os.ReadDir(l.dir)
	for _, entry := range entries {
		if dir, err := openModelDir(filepath.Join(l.dir, entry.Name())); err == nil && dir.complete() {
			names = append(names, dir.Model)
		}
	}
	if l.installed.Model != "" && !slices.Contains(names, l.installed.Model) {
		names = append(names, l.installed.Model)
	}
	return slices.DeleteFunc(names, func(name string) bool {
		return slices.ContainsFunc(l.catalog, func(m catalog.Model) bool { return m.ID == name })
	})
}

// resolve finds out a candidate's files and exact sizes. It asks the hub only if they are not all on disk.
func (l *library) resolve(ctx context.Context, c *candidate) (err error) {
	if c.model.Path != "" {
		c.model, err = measure(c.model, hub.Shards(c.model.Path))
		return err
	}
	if len(c.dir.Weights) == 0 || len(c.dir.pending()) > 0 {
		selection, err := l.hub.Select(ctx, c.model.Repo, c.model.Quant, c.model.File)
		if err != nil {
			return err
		}
		c.dir.assign(c.model, selection)
	}
	inCatalog := c.model.DownloadGB > 0 && c.model.Checkpoint == c.dir.Checkpoint && c.model.Architecture != ""
	c.model.DownloadGB = float64(totalSize(c.dir.files())) / 1e9
	c.model.File, c.model.Checkpoint = c.dir.Weights[0].Path, c.dir.Checkpoint
	if c.dir.Projector != nil {
		c.model.ProjectorGB = float64(c.dir.Projector.Size) / 1e9
	}
	switch {
	case c.dir.complete():
		c.model, err = measure(c.model, c.dir.gguf())
	case !inCatalog:
		c.model, err = l.measureRemote(ctx, *c)
	}
	return err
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

// withHeader applies the result of reading a header. The user's own file must be readable.
// A file from the hub may only be of a newer format, so it is judged by its size, and left to the engine.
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
func (l *library) measureRemote(ctx context.Context, c candidate) (catalog.Model, error) {
	files := c.dir.Weights
	head := files[max(0, slices.IndexFunc(files, func(f hub.File) bool { return f.Path == "config.json" }))]
	open := func() (io.ReadCloser, error) { return l.hub.Open(ctx, c.model.Repo, head) }
	if c.dir.verified(head.Path) {
		open = func() (io.ReadCloser, error) { return os.Open(c.dir.path(head.Path)) }
	}
	content, err := open()
	if err != nil {
		return c.model, err
	}
	defer content.Close()
	if c.dir.Checkpoint {
		return c.model.WithCheckpoint(content, totalSize(files))
	}
	header, err := gguf.Read(content, head.Size)
	return withHeader(c.model, header, totalSize(files), err)
}

// Remove deletes the files that perch downloaded for a model, and no others. If
// it is the installed model, Remove first calls stop, and forgets it.
func Remove(ctx context.Context, h home.Home, name, dir string, stop func() error) (freed int64, err error) {
	release, err := lockInstalls(ctx, h)
	if err != nil {
		return 0, err
	}
	defer release()
	asked := Options{Model: name, Dir: dir}
	state, _ := loadState(h)
	asked.resume(state.Unfinished)
	l, err := openLibrary(h, asked.Dir)
	if err != nil {
		return 0, err
	}
	c, err := l.find(name, asked.ModelDir)
	switch {
	case err != nil:
		return 0, err
	case c.model.Path != "":
		return 0, fmt.Errorf("%s is your own file, and perch does not delete it; delete it yourself", c.model.Path)
	case len(c.dir.Weights) == 0:
		return 0, fmt.Errorf("%s is not in %s; see `perch models`, or name its folder with --dir", c.model.ID, l.dir)
	}
	installed := l.installed
	if c.dir.root == installed.ModelDir {
		if err := stop(); err != nil {
			return 0, err
		}
	}
	// The files go first, since on a full disk no record can be written before that.
	if freed, err = c.dir.remove(); err != nil {
		return freed, err
	}
	_ = os.Remove(h.InstallState()) // otherwise the next install would resume this model
	if c.dir.root != installed.ModelDir {
		return freed, nil
	}
	return freed, (&Record{Dir: installed.Dir, Host: installed.Host, Port: installed.Port}).save(h)
}
