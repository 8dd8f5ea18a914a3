package install

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"perch/internal/local/catalog"
	"perch/internal/local/download"
	"perch/internal/local/engine"
	"perch/internal/local/hub"
	"perch/internal/statefile"
)

const (
	manifestName    = "perch-model.json"
	manifestVersion = 1
)

// modelDir is one model's folder. Its exported fields are the manifest, which says what
// perch put there. The manifest saves hashing gigabytes again, lets an install be
// repeated without a network, and keeps removal away from the user's own files.
type modelDir struct {
	root string
	// shared says that the user named the folder, and may keep files of their own in it.
	shared bool

	Model string `json:"model"`
	Repo  string `json:"repo"`
	hub.Selection
	// Imported is the GGUF file that is made from a checkpoint.
	Imported string `json:"imported,omitempty"`
	// Found lists the user's own files that have a name which perch needs. They are never deleted or overwritten.
	Found []string `json:"found,omitempty"`
	// Verified holds the modification time that each file had when its hash matched.
	Verified map[string]time.Time `json:"verified"`
}

func newModelDir(root string) *modelDir {
	return &modelDir{root: root, Verified: map[string]time.Time{}}
}

// openModelDir reads dir's manifest. A folder without one counts as empty.
func openModelDir(dir string) (*modelDir, error) {
	d := newModelDir(dir)
	err := statefile.LoadOptional(filepath.Join(dir, manifestName), manifestVersion, d)
	// If dir cannot be a folder, making it will fail with a better message.
	if info, statErr := os.Stat(dir); err != nil && statErr == nil && info.IsDir() {
		return nil, err
	}
	for _, file := range append(d.files(), hub.File{Path: d.Imported}) {
		if file.Path != "" && !filepath.IsLocal(filepath.FromSlash(file.Path)) {
			return nil, fmt.Errorf("%s names a file outside its folder; delete it and run the command again", filepath.Join(dir, manifestName))
		}
	}
	if d.Verified == nil { // the manifest says null
		d.Verified = map[string]time.Time{}
	}
	return d, nil
}

func (d *modelDir) save() error {
	if err := os.MkdirAll(d.root, 0o755); err != nil {
		return fmt.Errorf("cannot make the model's folder: %w; choose another with --dir", err)
	}
	statefile.Sweep(d.path(manifestName))
	return statefile.Save(d.path(manifestName), manifestVersion, d)
}

// assign records which files the folder is to hold. Those that have changed on the hub are no longer verified.
func (d *modelDir) assign(model catalog.Model, selection hub.Selection) {
	before := d.files()
	if !slices.Equal(d.Weights, selection.Weights) {
		d.Imported = ""
	}
	d.Model, d.Repo, d.Selection = model.ID, model.Repo, selection
	for _, file := range d.files() {
		if !slices.Contains(before, file) {
			delete(d.Verified, file.Path)
		}
		if !slices.ContainsFunc(before, func(known hub.File) bool { return known.Path == file.Path }) {
			d.noteIfFound(file.Path)
		}
	}
}

func (d *modelDir) noteIfFound(name string) {
	if _, err := os.Lstat(d.path(name)); err == nil && d.shared {
		d.Found = append(d.Found, name)
	}
}

// moveAside renames the user's own file of this name, if there is one, and returns its new path.
func (d *modelDir) moveAside(name string) (moved string, err error) {
	if !slices.Contains(d.Found, name) {
		return "", nil
	}
	if _, err := os.Lstat(d.path(name)); err == nil {
		moved = d.path(name) + time.Now().Format(".before-20060102-150405")
		if err := os.Rename(d.path(name), moved); err != nil {
			return "", err
		}
	}
	d.Found = slices.DeleteFunc(d.Found, func(found string) bool { return found == name })
	return moved, d.save()
}

func (d *modelDir) files() []hub.File {
	if d.Projector == nil {
		return slices.Clone(d.Weights)
	}
	return append(slices.Clone(d.Weights), *d.Projector)
}

func (d *modelDir) path(name string) string { return filepath.Join(d.root, filepath.FromSlash(name)) }

func (d *modelDir) target(file hub.File) download.File { return file.At(d.path(file.Path)) }

// verified reports whether a file is there, unchanged since its hash matched.
func (d *modelDir) verified(name string) bool {
	info, err := os.Stat(d.path(name))
	return err == nil && info.ModTime().Equal(d.Verified[name])
}

func (d *modelDir) markVerified(name string) error {
	info, err := os.Stat(d.path(name))
	if err != nil {
		return err
	}
	d.Verified[name] = info.ModTime()
	return d.save()
}

func (d *modelDir) isImported() bool { return d.Imported != "" && d.verified(d.Imported) }

// pending lists the files that are yet to be fetched or checked.
func (d *modelDir) pending() []hub.File {
	if d.isImported() {
		return nil // the checkpoint has served its purpose, and may have been deleted
	}
	return slices.DeleteFunc(d.files(), func(file hub.File) bool { return d.verified(file.Path) })
}

func (d *modelDir) complete() bool {
	return len(d.Weights) > 0 && len(d.pending()) == 0 && (!d.Checkpoint || d.isImported())
}

// onDisk is how many bytes of the download are there, checked or not.
func (d *modelDir) onDisk() (bytes int64) {
	for _, file := range d.files() {
		bytes += d.bytesOf(file)
	}
	return bytes
}

func (d *modelDir) bytesOf(file hub.File) int64 {
	if info, err := os.Stat(d.path(file.Path)); err == nil && info.Size() == file.Size {
		return file.Size
	}
	return download.Kept(d.target(file))
}

// linkable is how many of the missing bytes other programs seem to have. A hard link to those needs no space.
func (d *modelDir) linkable() (bytes int64) {
	for _, file := range d.files() {
		if len(hub.Copies(d.Repo, file)) > 0 {
			bytes += file.Size - d.bytesOf(file)
		}
	}
	return bytes
}

// gguf lists the files that an engine loads.
func (d *modelDir) gguf() (paths []string) {
	if d.Checkpoint {
		return []string{d.path(d.Imported)}
	}
	for _, file := range d.Weights {
		paths = append(paths, d.path(file.Path))
	}
	return paths
}

// sweep deletes what an unfinished download or copy of a file left.
func (d *modelDir) sweep(file hub.File) {
	download.Discard(d.path(file.Path))
	statefile.Sweep(d.path(file.Path))
}

// remove deletes what perch put in the folder, and the folder if that leaves it empty.
func (d *modelDir) remove() (freed int64, err error) {
	names := []string{d.Imported}
	for _, file := range d.files() {
		names = append(names, file.Path)
		freed += download.Kept(d.target(file))
		d.sweep(file)
	}
	statefile.Sweep(d.path(manifestName))
	_ = os.RemoveAll(engine.ImportScratch(d.root))
	for _, name := range append(names, manifestName) {
		if info, statErr := os.Stat(d.path(name)); name != "" && statErr == nil && !slices.Contains(d.Found, name) {
			if err := os.Remove(d.path(name)); err != nil {
				return freed, err
			}
			freed += info.Size()
		}
		if dir := filepath.Dir(d.path(name)); name != "" && dir != d.root {
			_ = os.Remove(dir)
		}
	}
	_ = os.Remove(d.root)
	return freed, nil
}

func totalSize(files []hub.File) (bytes int64) {
	for _, file := range files {
		bytes += file.Size
	}
	return bytes
}
