package hub

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"

	"perch/internal/home"
	"perch/internal/local/download"
	"perch/internal/statefile"
)

// Open reads a file from its start, 2 MiB at a time. It is meant for headers, and does not check the hash.
func (c *Client) Open(ctx context.Context, repo string, file File) (io.ReadCloser, error) {
	if c.offline {
		return os.Open(cachedBlob(repo, file))
	}
	ranges := readerAt(func(buffer []byte, from int64) (int, error) {
		to := from + int64(len(buffer))
		header := http.Header{"Range": {fmt.Sprintf("bytes=%d-%d", from, to-1)}}
		reply, err := c.request(ctx, c.http, http.MethodGet, c.fileURL(repo, file.Path), header, to)
		if err != nil {
			return 0, c.explain(repo, err)
		}
		if reply.StatusCode != http.StatusPartialContent { // a mirror that ignores ranges sends the file from its start
			reply.Data = reply.Data[min(from, int64(len(reply.Data))):]
		}
		if len(reply.Data) < len(buffer) {
			return 0, c.explain(repo, &download.UnreachableError{Host: reply.Request.URL.Host, Cause: errors.New("its answer is cut short")})
		}
		return copy(buffer, reply.Data), nil
	})
	return io.NopCloser(bufio.NewReaderSize(io.NewSectionReader(ranges, 0, file.Size), 2<<20)), nil
}

type readerAt func(buffer []byte, offset int64) (int, error)

func (f readerAt) ReadAt(buffer []byte, offset int64) (int, error) { return f(buffer, offset) }

// At describes the file as a download to path.
func (f File) At(path string) download.File {
	return download.File{Path: path, Size: f.Size, Hash: f.Hash}
}

// Get puts a file at path. If another program has the same file on this machine, Get links or
// copies that, and returns where it was. Otherwise it downloads, as [download.Downloader.Fetch] does.
func (c *Client) Get(ctx context.Context, repo string, file File, path string, bytesPerSecond int64, progress func(int64)) (reused string, err error) {
	want := file.At(path)
	for _, other := range Copies(repo, file) {
		if source, err := filepath.EvalSymlinks(other); err == nil && download.Matches(ctx, source, want) {
			_ = os.MkdirAll(filepath.Dir(path), 0o755)
			_ = os.Remove(path)
			if os.Link(source, path) == nil || statefile.CopyFile(path, source) == nil {
				return other, nil
			}
		}
	}
	if c.offline {
		return "", ErrOffline
	}
	want.URL = c.fileURL(repo, file.Path)
	downloader := download.Downloader{Client: &c.http, BytesPerSecond: bytesPerSecond, FirstByte: c.firstByte, Retry: download.Retry{Notify: c.Retry.Notify}}
	return "", c.explain(repo, downloader.Fetch(ctx, want, progress))
}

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
// file on this machine. Each has the right size, but its hash is not checked.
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
