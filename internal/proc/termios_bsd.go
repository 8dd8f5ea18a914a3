//go:build unix && !linux

package proc

import "golang.org/x/sys/unix"

// This system's requests for a terminal's modes.
const (
	GetTermios = unix.TIOCGETA
	SetTermios = unix.TIOCSETA
)
