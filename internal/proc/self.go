package proc

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"perch/internal/statefile"
)

// Build identifies an executable.
type Build struct {
	ID       string    `json:"id"`
	Modified time.Time `json:"modified"`
}

// Supersedes reports whether b differs from old, and is more recent.
func (b Build) Supersedes(old Build) bool {
	return b.ID != old.ID && b.Modified.After(old.Modified)
}

// Self identifies the running executable.
func Self() (Build, error) {
	path, err := os.Executable()
	if err != nil {
		return Build{}, err
	}
	file, err := os.Open(path)
	if err != nil {
		return Build{}, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return Build{}, err
	}
	// The linker puts the build id, a hash of all the code, in the first 32 KiB.
	hash := sha256.New()
	if _, err := io.Copy(hash, io.LimitReader(file, 64<<10)); err != nil {
		return Build{}, err
	}
	return Build{ID: hex.EncodeToString(hash.Sum(nil)[:8]), Modified: info.ModTime()}, nil
}

// LastingExecutable returns a path of this program that stays valid after it
// exits. `go run` deletes its binary then, so that one is first kept in dir.
func LastingExecutable(dir string) (string, error) {
	path, err := os.Executable()
	if err != nil || !strings.Contains(path, "go-build") {
		return path, err
	}
	build, err := Self()
	if err != nil {
		return "", err
	}
	kept := filepath.Join(dir, build.ID, filepath.Base(path))
	if _, err := os.Stat(kept); err == nil {
		return kept, nil
	}
	earlier, _ := os.ReadDir(dir)
	for _, entry := range earlier {
		if entry.Name() != build.ID {
			_ = os.RemoveAll(filepath.Join(dir, entry.Name()))
		}
	}
	if err := statefile.CopyFile(kept, path); err != nil {
		return "", fmt.Errorf("cannot keep a copy of perch for the background: %w", err)
	}
	return kept, nil
}
