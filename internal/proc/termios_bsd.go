//go:build unix && !linux

package proc

import "golang.org/x/sys/unix"

// GetTermios and SetTermios are this system's requests for a terminal's modes.
const GetTermios, SetTermios = unix.TIOCGETA, unix.TIOCSETA
