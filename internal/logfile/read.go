package logfile

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"
	"time"

	"perch/internal/backoff"
)

// Tail returns the last n lines of a log, across its rotation. A log that does
// not exist has none.
func Tail(path string, n int) ([]string, error) {
	lines := []string{}
	for _, generation := range []string{path, older(path)} {
		if len(lines) >= n {
			break
		}
		data, err := os.ReadFile(generation)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		var earlier []string
		for line := range strings.Lines(string(data)) {
			earlier = append(earlier, strings.TrimRight(line, "\r\n"))
		}
		lines = slices.Insert(lines, 0, earlier...)
	}
	return lines[max(0, len(lines)-n):], nil
}

// Place is where a log ended at some moment.
type Place struct {
	path string
	// file is nil if there was no log yet.
	file fs.FileInfo
}

// End returns the place at which the log at path ends now.
func End(path string) Place {
	file, _ := os.Stat(path)
	return Place{path, file}
}

// Follow copies all that is added to the log after this place to w, until ctx ends.
func (p Place) Follow(ctx context.Context, w io.Writer) error {
	path, last := p.path, p.file
	var offset int64
	if last != nil {
		offset = last.Size()
	}
	for backoff.Sleep(ctx, 200*time.Millisecond) == nil {
		info, err := os.Stat(path)
		if err != nil {
			continue
		}
		if last != nil && !os.SameFile(last, info) {
			if _, err := copyFrom(w, older(path), offset); err != nil {
				return err
			}
			offset = 0
		}
		n, err := copyFrom(w, path, offset)
		if err != nil {
			return err
		}
		last, offset = info, offset+n
	}
	return nil
}

func copyFrom(w io.Writer, path string, offset int64) (int64, error) {
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return 0, nil
	}
	if err != nil {
		return 0, err
	}
	defer file.Close()
	if _, err := file.Seek(offset, io.SeekStart); err != nil {
		return 0, err
	}
	return io.Copy(w, file)
}
