package logfile

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"time"
)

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
