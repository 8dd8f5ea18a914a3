package sandbox

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"syscall"

	"golang.org/x/sys/unix"
)

// dialExactly follows no link, by which a sandbox could lead the relay to a socket outside.
func dialExactly(socket string) (net.Conn, error) {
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

// leaveTerminalFree keeps bubblewrap from taking its terminal, where Ctrl-C would end it and all inside.
func leaveTerminalFree(cmd *exec.Cmd) { cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true} }

// Launch becomes the command. It runs inside, and takes the terminal that perch has made for the sandbox, if there is one.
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
