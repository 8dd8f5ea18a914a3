package hub

import (
	"cmp"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"perch/internal/home"
	"perch/internal/local/download"
)

func hubHome() string {
	return home.Expand(cmp.Or(os.Getenv("HF_HOME"), filepath.Join(cmp.Or(os.Getenv("XDG_CACHE_HOME"), "~/.cache"), "huggingface")))
}

func cacheDir(repo string) string {
	cache := home.Expand(cmp.Or(os.Getenv("HF_HUB_CACHE"), os.Getenv("HUGGINGFACE_HUB_CACHE"), filepath.Join(hubHome(), "hub")))
	return filepath.Join(cache, "models--"+strings.ReplaceAll(repo, "/", "--"))
}

func cachedBlob(repo string, file File) string {
	return filepath.Join(cacheDir(repo), "blobs", string(file.Hash))
}

// Copies lists where the hub's own client, LM Studio or Ollama may have left a
// file on this machine. Each has the right size; its hash is yet to be checked.
func Copies(repo string, file File) (paths []string) {
	for _, path := range []string{
		cachedBlob(repo, file),
		filepath.Join(home.Expand("~/.lmstudio/models"), repo, file.Path),
		filepath.Join(home.Expand("~/.lmstudio/models"), repo, filepath.Base(file.Path)),
		filepath.Join(home.Expand("~/.cache/lm-studio/models"), repo, file.Path),
		filepath.Join(home.Expand("~/.ollama/models/blobs"), "sha256-"+string(file.Hash)),
	} {
		if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() && info.Size() == file.Size {
			paths = append(paths, path)
		}
	}
	return paths
}

// listCache lists the snapshot of a repository's main branch in the hub's cache,
// where each file is a link to a blob that is named by its hash.
func listCache(repo string) (files []File, err error) {
	commit, err := os.ReadFile(filepath.Join(cacheDir(repo), "refs", "main"))
	if err != nil {
		return nil, ErrOffline
	}
	snapshot := os.DirFS(filepath.Join(cacheDir(repo), "snapshots", strings.TrimSpace(string(commit))))
	_ = fs.WalkDir(snapshot, ".", func(path string, _ fs.DirEntry, _ error) error {
		blob, _ := fs.ReadLink(snapshot, path)
		hash := download.ParseHash(filepath.Base(blob))
		if info, err := fs.Stat(snapshot, path); err == nil && hash != "" {
			files = append(files, File{Path: path, Size: info.Size(), Hash: hash})
		}
		return nil
	})
	if len(files) == 0 {
		return nil, ErrOffline
	}
	return files, nil
}
