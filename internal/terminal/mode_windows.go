package terminal

import (
	"os"

	"golang.org/x/sys/windows"
)

func allowEscapes(screen *os.File) {
	var mode uint32
	if console := windows.Handle(screen.Fd()); windows.GetConsoleMode(console, &mode) == nil {
		_ = windows.SetConsoleMode(console, mode|windows.ENABLE_VIRTUAL_TERMINAL_PROCESSING)
	}
}

// disableEcho has nothing to do, since a console echoes only while it is read.
func disableEcho(*os.File) (restore func()) { return func() {} }
