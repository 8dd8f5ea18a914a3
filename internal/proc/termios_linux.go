package proc

import "golang.org/x/sys/unix"

// This system's requests for a terminal's modes.
const (
	GetTermios = unix.TCGETS
	SetTermios = unix.TCSETS
)
