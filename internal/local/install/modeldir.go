package install

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"perch/internal/local/catalog"
	"perch/internal/local/download"
	"perch/internal/local/engine"
	"perch/internal/local/hub"
	"perch/internal/statefile"
)

const (
	receiptName    = "perch-model.json"
	receiptVersion = 1
)

// folder is a model's folder, with the receipt that says what perch put there.
// The receipt spares hashing gigabytes again, lets an install be repeated
// without a network, and keeps removal away from the user's own files.
type folder struct {
	dir string
	// shared says that the user named the folder, and may keep files of their own in it.
	shared bool

	Model string `json:"model"`
	Repo  string `json:"repo"`
	// Weights and Projector are as the hub listed them.
	Weights    []hub.File `json:"weights"`
	Projector  *hub.File  `json:"projector,omitempty"`
	Checkpoint bool       `json:"checkpoint,omitempty"`
	// Imported is the GGUF file made from the checkpoint, once it is.
	Imported string `json:"imported,omitempty"`
	// Found lists the files that were in a folder of the user's before perch
	// came. They are never deleted or overwritten.
	Found []string `json:"found,omitempty"`
	// Verified says when each file whose hash matched was last modified.
	Verified map[string]time.Time `json:"verified"`
}

// modelDir is where a model goes inside a folder of models.
func modelDir(dir string, model catalog.Model) string {
	return filepath.Join(dir, strings.NewReplacer("/", "--", ":", "--").Replace(model.ID))
}

// openFolder reads dir's receipt. A folder without one is empty, for perch.
func openFolder(dir string) (*folder, error) {
	f := &folder{dir: dir}
	err := statefile.Load(filepath.Join(dir, receiptName), receiptVersion, f)
	if err != nil && !errors.Is(err, fs.ErrNotExist) && !isNotDir(dir) {
		return nil, err
	}
	for _, file := range append(f.files(), hub.File{Path: f.Imported}) {
		if file.Path != "" && !filepath.IsLocal(filepath.FromSlash(file.Path)) {
			return nil, fmt.Errorf("%s names a file outside its folder; delete it and run the command again", filepath.Join(dir, receiptName))
		}
	}
	if f.Verified == nil {
		f.Verified = map[string]time.Time{}
	}
	return f, nil
}

// isNotDir reports whether dir cannot be entered, which making it will explain.
func isNotDir(dir string) bool {
	info, err := os.Stat(dir)
	return err != nil || !info.IsDir()
}

func (f *folder) save() error {
	if err := os.MkdirAll(f.dir, 0o755); err != nil {
		return fmt.Errorf("cannot make the model's folder: %w; choose another with --dir", err)
	}
	statefile.Sweep(f.path(receiptName))
	return statefile.Save(f.path(receiptName), receiptVersion, f)
}

// assign makes the folder that of a selection, and forgets the checks of files that changed on the hub.
func (f *folder) assign(model catalog.Model, selection hub.Selection) {
	before := f.files()
	if !slices.Equal(f.Weights, selection.Weights) {
		f.Imported = ""
	}
	f.Model, f.Repo = model.ID, model.Repo
	f.Weights, f.Projector, f.Checkpoint = selection.Weights, selection.Projector, selection.Checkpoint
	for _, file := range f.files() {
		if !slices.Contains(before, file) {
			delete(f.Verified, file.Path)
		}
		if !slices.ContainsFunc(before, func(known hub.File) bool { return known.Path == file.Path }) {
			f.noteIfFound(file.Path)
		}
	}
}

func (f *folder) noteIfFound(name string) {
	if _, err := os.Lstat(f.path(name)); err == nil && f.shared {
		f.Found = append(f.Found, name)
	}
}

// makeRoom renames a file of the user's that has a name which perch needs, and returns its new path.
func (f *folder) makeRoom(name string) (moved string, err error) {
	if !slices.Contains(f.Found, name) {
		return "", nil
	}
	if _, err := os.Lstat(f.path(name)); err == nil {
		moved = f.path(name) + time.Now().Format(".before-20060102-150405")
		if err := os.Rename(f.path(name), moved); err != nil {
			return "", err
		}
	}
	f.Found = slices.DeleteFunc(f.Found, func(found string) bool { return found == name })
	return moved, f.save()
}

func (f *folder) files() []hub.File {
	if f.Projector == nil {
		return slices.Clone(f.Weights)
	}
	return append(slices.Clone(f.Weights), *f.Projector)
}

func (f *folder) path(name string) string { return filepath.Join(f.dir, filepath.FromSlash(name)) }

func (f *folder) target(file hub.File) download.File {
	return download.File{Path: f.path(file.Path), Size: file.Size, Hash: file.Hash}
}

// verified reports whether a file is there, unchanged since its hash matched.
func (f *folder) verified(name string) bool {
	info, err := os.Stat(f.path(name))
	return err == nil && info.ModTime().Equal(f.Verified[name])
}

func (f *folder) markVerified(name string) error {
	info, err := os.Stat(f.path(name))
	if err != nil {
		return err
	}
	f.Verified[name] = info.ModTime()
	return f.save()
}

func (f *folder) isImported() bool { return f.Imported != "" && f.verified(f.Imported) }

// pending lists the files that are yet to be fetched or checked.
func (f *folder) pending() []hub.File {
	if f.isImported() {
		return nil // the checkpoint has served its purpose, and may have been deleted
	}
	return slices.DeleteFunc(f.files(), func(file hub.File) bool { return f.verified(file.Path) })
}

func (f *folder) complete() bool {
	return len(f.Weights) > 0 && len(f.pending()) == 0 && (!f.Checkpoint || f.isImported())
}

// onDisk is how many bytes of the download are there, checked or not.
func (f *folder) onDisk() (bytes int64) {
	for _, file := range f.files() {
		bytes += f.bytesOf(file)
	}
	return bytes
}

func (f *folder) bytesOf(file hub.File) int64 {
	if info, err := os.Stat(f.path(file.Path)); err == nil && info.Size() == file.Size {
		return file.Size
	}
	return download.Kept(f.target(file))
}

// linkable is how many more bytes other programs seem to have, which a hard link gets for nothing.
func (f *folder) linkable() (bytes int64) {
	for _, file := range f.files() {
		if len(hub.Copies(f.Repo, file)) > 0 {
			bytes += file.Size - f.bytesOf(file)
		}
	}
	return bytes
}

// gguf lists the files that an engine loads.
func (f *folder) gguf() (paths []string) {
	if f.Checkpoint {
		return []string{f.path(f.Imported)}
	}
	for _, file := range f.Weights {
		paths = append(paths, f.path(file.Path))
	}
	return paths
}

// adopt takes a file from where another program keeps it, if its hash is right there.
func (f *folder) adopt(ctx context.Context, file hub.File) (from string, ok bool) {
	want := f.target(file)
	for _, other := range hub.Copies(f.Repo, file) {
		if source, err := filepath.EvalSymlinks(other); err == nil && download.Holds(ctx, source, want) {
			_ = os.MkdirAll(filepath.Dir(want.Path), 0o755)
			_ = os.Remove(want.Path)
			if os.Link(source, want.Path) == nil || statefile.CopyFile(want.Path, source) == nil {
				return other, true
			}
		}
	}
	return "", false
}

// sweep deletes what an unfinished download or copy of a file left.
func (f *folder) sweep(file hub.File) {
	download.Discard(f.path(file.Path))
	statefile.Sweep(f.path(file.Path))
}

// remove deletes what perch put in the folder, and the folder if that leaves it empty.
func (f *folder) remove() (freed int64, err error) {
	names := []string{f.Imported}
	for _, file := range f.files() {
		names = append(names, file.Path)
		freed += download.Kept(f.target(file))
		f.sweep(file)
	}
	statefile.Sweep(f.path(receiptName))
	_ = os.RemoveAll(engine.ImportScratch(f.dir))
	for _, name := range append(names, receiptName) {
		if info, statErr := os.Stat(f.path(name)); name != "" && statErr == nil && !slices.Contains(f.Found, name) {
			if err := os.Remove(f.path(name)); err != nil {
				return freed, err
			}
			freed += info.Size()
		}
		if dir := filepath.Dir(f.path(name)); name != "" && dir != f.dir {
			_ = os.Remove(dir)
		}
	}
	_ = os.Remove(f.dir)
	return freed, nil
}

func totalSize(files []hub.File) (bytes int64) {
	for _, file := range files {
		bytes += file.Size
	}
	return bytes
}
