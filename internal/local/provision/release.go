package provision

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/dustin/go-humanize"

	"perch/internal/local/download"
	"perch/internal/local/engine"
)

// keptReleaseSource is the release that was unpacked last. A new one is fetched
// only if that cannot run the model.
func (s *Supplier) keptReleaseSource(backend string) source {
	return source{name: "llama.cpp's " + backend + " release", kind: engine.LlamaCpp, get: func(context.Context) (string, error) {
		kept := s.keptReleases(backend)
		if len(kept) == 0 {
			return "", errAbsent
		}
		latest := slices.MaxFunc(kept, func(a, b string) int { return cmp.Or(len(a)-len(b), cmp.Compare(a, b)) })
		return findServer(filepath.Join(s.Dir, latest))
	}}
}

func (s *Supplier) keptReleases(backend string) []string {
	kept, _ := fs.Glob(os.DirFS(s.Dir), "release-"+backend+"-*")
	return kept
}

func (s *Supplier) latestReleaseSource(backend string) source {
	return source{name: "llama.cpp's latest " + backend + " release", kind: engine.LlamaCpp, get: func(ctx context.Context) (string, error) {
		client := &http.Client{Transport: download.NewTransport(30 * time.Second)}
		if s.release == nil {
			s.release = sync.OnceValues(func() (release, error) { return latestRelease(ctx, client, cmp.Or(s.ReleaseAPI, defaultReleaseAPI)) })
		}
		latest, err := s.release()
		if unreachable, ok := errors.AsType[*download.UnreachableError](err); ok {
			return "", fmt.Errorf("llama.cpp's releases at %s cannot be reached", unreachable.Host)
		}
		if refusal, ok := errors.AsType[*download.StatusError](err); ok && refusal.Header.Get("X-RateLimit-Remaining") == "0" {
			reset, _ := strconv.ParseInt(refusal.Header.Get("X-RateLimit-Reset"), 10, 64)
			return "", fmt.Errorf("%s takes no more requests from this address until %s", refusal.Host, time.Unix(reset, 0).Format("15:04"))
		}
		if err != nil {
			return "", fmt.Errorf("llama.cpp's releases cannot be listed: %w", err)
		}
		assets := chooseAssets(latest.Assets, s.Machine.OS, s.Machine.Arch, backend)
		if len(assets) == 0 {
			return "", fmt.Errorf("llama.cpp %s has no %s build for %s/%s", latest.Tag, backend, s.Machine.OS, s.Machine.Arch)
		}
		dir := filepath.Join(s.Dir, "release-"+backend+"-"+url.PathEscape(latest.Tag))
		if _, err := os.Stat(dir); err == nil {
			return "", errAbsent // it was tried as the kept one
		}
		if err := s.unpackRelease(ctx, client, assets, dir); err != nil {
			return "", fmt.Errorf("llama.cpp %s could not be fetched: %w", latest.Tag, err)
		}
		for _, name := range s.keptReleases(backend) {
			if older := filepath.Join(s.Dir, name); older != dir && older != filepath.Dir(s.InUse) {
				_ = os.RemoveAll(older)
			}
		}
		return findServer(dir)
	}}
}

// unpackRelease makes dir, whole or not at all.
func (s *Supplier) unpackRelease(ctx context.Context, client *http.Client, assets []asset, dir string) error {
	staging := filepath.Join(s.Dir, "unpacking")
	if err := os.RemoveAll(staging); err != nil {
		return err
	}
	defer os.RemoveAll(staging)
	downloads := filepath.Join(s.Dir, "downloads")
	downloader := download.Downloader{Client: client, Retry: download.Retry{Attempts: 4}}
	for _, a := range assets {
		file := download.File{URL: a.URL, Path: filepath.Join(downloads, filepath.Base(a.Name)), Size: a.Size, Hash: download.ParseHash(a.Digest)}
		if file.Hash == "" {
			return fmt.Errorf("%s has no published checksum", a.Name)
		}
		s.Say("Fetching %s (%s)…", a.Name, humanize.Bytes(uint64(a.Size)))
		if !download.Holds(ctx, file.Path, file) {
			if err := downloader.Fetch(ctx, file, func(int64) {}); err != nil {
				return err
			}
		}
		if err := unpackFlat(file.Path, staging); err != nil {
			return fmt.Errorf("cannot unpack %s: %w", a.Name, err)
		}
	}
	return errors.Join(os.Rename(staging, dir), os.RemoveAll(downloads))
}

func findServer(dir string) (string, error) {
	for _, name := range []string{"llama-server", "llama-server.exe"} {
		if _, err := os.Stat(filepath.Join(dir, name)); err == nil {
			return filepath.Join(dir, name), nil
		}
	}
	return "", fmt.Errorf("%s holds no llama-server", dir)
}
