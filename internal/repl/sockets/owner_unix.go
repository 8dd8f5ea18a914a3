//go:build unix

package sockets

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"syscall"
)

func bind(path string) (net.Listener, error) {
	defer syscall.Umask(syscall.Umask(0o177))
	return net.Listen("unix", path)
}

func ownerOf(info os.FileInfo) int { return int(info.Sys().(*syscall.Stat_t).Uid) }

// checkFolder refuses a folder in which another user could replace the socket with their own.
func checkFolder(dir string) error {
	info, err := os.Stat(dir)
	switch {
	case err != nil:
		return err
	case ownerOf(info) != os.Geteuid() && ownerOf(info) != 0:
		return fmt.Errorf("the folder %s belongs to another user (uid %d); choose one of your own", dir, ownerOf(info))
	case info.Mode()&0o002 != 0 && info.Mode()&os.ModeSticky == 0:
		return fmt.Errorf("everyone may write to the folder %s; choose one of your own", dir)
	default:
		return nil
	}
}

func checkOwner(path string) error {
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	if ownerOf(info) != os.Geteuid() {
		return fmt.Errorf("%s belongs to another user (uid %d)", path, ownerOf(info))
	}
	return checkFolder(filepath.Dir(path))
}
