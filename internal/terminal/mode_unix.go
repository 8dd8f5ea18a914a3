//go:build unix

package terminal

import (
	"os"

	"perch/internal/proc"

	"golang.org/x/sys/unix"
)

func allowEscapes(*os.File) {}

// disableEcho keeps typed keys out of a drawing until restore is called. Raw mode would also turn off Ctrl-C.
func disableEcho(keys *os.File) (restore func()) {
	fd := int(keys.Fd())
	before, err := unix.IoctlGetTermios(fd, proc.GetTermios)
	if err != nil {
		return func() {}
	}
	quiet := *before
	quiet.Lflag &^= unix.ECHO
	_ = unix.IoctlSetTermios(fd, proc.SetTermios, &quiet)
	return func() { _ = unix.IoctlSetTermios(fd, proc.SetTermios, before) }
}
