package statefile

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"time"
)

// CopyFile makes dst, and its folder, as a copy of src with the same mode and
// time. dst appears whole or not at all.
func CopyFile(dst, src string) error {
	in, err := os.Open(src)
	if err != nil {
		return err
	}
	defer in.Close()
	info, err := in.Stat()
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(dst), 0o755); err != nil {
		return writeError(dst, err)
	}
	return commit(dst, func(temp *os.File) error {
		if _, err := io.Copy(temp, in); err != nil {
			return err
		}
		return errors.Join(temp.Chmod(info.Mode().Perm()), os.Chtimes(temp.Name(), time.Time{}, info.ModTime()))
	})
}
