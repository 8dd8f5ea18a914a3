package sandbox

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"syscall"

	"golang.org/x/sys/unix"
)

// dialNoFollow refuses a link, with which a sandbox could lead the relay to a socket outside.
func dialNoFollow(socket string) (net.Conn, error) {
	fd, err := unix.Open(socket, unix.O_PATH|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	defer unix.Close(fd)
	var info unix.Stat_t
	if err := unix.Fstat(fd, &info); err != nil || info.Mode&unix.S_IFMT != unix.S_IFSOCK {
		return nil, fmt.Errorf("%s is not a socket", socket)
	}
	return net.Dial("unix", fmt.Sprintf("/proc/self/fd/%d", fd))
}

// leaveTerminalFree keeps the terminal from becoming bubblewrap's own, or Ctrl-C would end the whole sandbox.
func leaveTerminalFree(cmd *exec.Cmd) { cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true} }

// Launch runs inside the sandbox, and replaces this process with the command.
// With takeTerminal, it first makes the sandbox's terminal its controlling one.
func Launch(command []string, takeTerminal bool) error {
	path, err := exec.LookPath(command[0])
	if err != nil {
		return fmt.Errorf("there is no program %s in the sandbox; if it is in a hidden folder, mount that with -m", command[0])
	}
	if takeTerminal {
		_, _ = unix.Setsid()
		_ = unix.IoctlSetInt(0, unix.TIOCSCTTY, 0) // without it the command runs too, but gets no Ctrl-C
	}
	return fmt.Errorf("cannot run %s in the sandbox: %w", path, unix.Exec(path, command, os.Environ()))
}
