//go:build unix && !linux

package tty

import "golang.org/x/sys/unix"

const getModes = unix.TIOCGETA
