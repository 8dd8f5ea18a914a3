package logfile

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"strings"
	"sync"
	"time"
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
		lines = append(splitLines(string(data)), lines...)
	}
	return lines[max(0, len(lines)-n):], nil
}

func splitLines(text string) []string {
	lines := []string{}
	for line := range strings.Lines(text) {
		lines = append(lines, strings.TrimRight(line, "\r\n"))
	}
	return lines
}

// Follow copies what is added to a log from now on to w, until ctx ends.
func Follow(ctx context.Context, path string, w io.Writer) error {
	var offset int64
	last, err := os.Stat(path)
	if err == nil {
		offset = last.Size()
	}
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(200 * time.Millisecond):
		}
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

// Recent is a writer that remembers the end of a program's output, to explain
// its failure. The zero value is ready, and safe for concurrent use.
type Recent struct {
	mu   sync.Mutex
	text []byte
}

const recentSize = 16 << 10

func (r *Recent) Write(p []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.text = append(r.text, p...)
	r.text = r.text[max(0, len(r.text)-recentSize):]
	return len(p), nil
}

// Lines returns the remembered lines that are not blank, oldest first.
func (r *Recent) Lines() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	var lines []string
	for line := range strings.Lines(string(r.text)) {
		if line = strings.TrimSpace(line); line != "" {
			lines = append(lines, line)
		}
	}
	return lines
}
