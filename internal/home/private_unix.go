//go:build unix

package home

import (
	"fmt"
	"os"
	"syscall"
)

// MakePrivate creates dir if need be, and makes sure that it is the user's and
// closed to everyone else.
func MakePrivate(dir string) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	info, err := os.Stat(dir)
	if err != nil {
		return err
	}
	if owner := int(info.Sys().(*syscall.Stat_t).Uid); owner != os.Geteuid() {
		return fmt.Errorf("%s belongs to another user (uid %d)", dir, owner)
	}
	if info.Mode()&os.ModeSticky != 0 {
		return fmt.Errorf("%s is a folder that users share", dir)
	}
	if info.Mode().Perm()&0o077 == 0 {
		return nil
	}
	return os.Chmod(dir, 0o700)
}
