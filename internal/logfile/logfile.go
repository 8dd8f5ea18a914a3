// Package logfile writes logs that stay small, and reads their ends.
//
// A [File] rotates to one older generation, and [Tail] and [Place.Follow] read across
// that rotation. [Recent] keeps the end of a program's output in memory.
package logfile

import (
	"fmt"
	"os"
	"path/filepath"
	"sync"
)

// maxSize bounds a log; one older generation of the same size is kept beside it.
const maxSize = 4 << 20

// File is a log that rotates. It is safe for concurrent use.
type File struct {
	path string

	mu   sync.Mutex
	file *os.File
	size int64
}

// Open appends to the log at path.
func Open(path string) (*File, error) {
	f := &File{path: path}
	if err := f.open(); err != nil {
		return nil, fmt.Errorf("cannot open a log: %w", err)
	}
	return f, nil
}

// OpenForChild opens the log at path for a process that outlives this one, and
// so must write to the file itself. The log is rotated now or not at all.
func OpenForChild(path string) (*os.File, error) {
	f, err := Open(path)
	if err != nil {
		return nil, err
	}
	if f.size > maxSize {
		if err := f.rotate(); err != nil {
			return nil, err
		}
	}
	return f.file, nil
}

func (f *File) open() error {
	if err := os.MkdirAll(filepath.Dir(f.path), 0o700); err != nil {
		return err
	}
	file, err := os.OpenFile(f.path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	f.file, f.size = file, 0
	if info, err := file.Stat(); err == nil {
		f.size = info.Size()
	}
	return nil
}

func (f *File) rotate() error {
	_ = f.file.Close()
	_ = os.Rename(f.path, older(f.path))
	return f.open()
}

// Write never fails: a full disk must not break the pipe of the program that is logged.
func (f *File) Write(p []byte) (int, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.size > 0 && f.size+int64(len(p)) > maxSize {
		_ = f.rotate()
	}
	n, _ := f.file.Write(p)
	f.size += int64(n)
	return len(p), nil
}

// Close closes the log.
func (f *File) Close() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.size = 0 // A late write must not rotate the log, and so reopen it.
	return f.file.Close()
}

func older(path string) string { return path + ".1" }
