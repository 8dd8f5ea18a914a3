//go:build unix

package tty

import (
	"os"
	"slices"
	"time"

	"github.com/shirou/gopsutil/v4/process"
	"golang.org/x/sys/unix"
)

// Offspring finds the processes that Ctrl-C would reach and that have variable,
// as NAME=value, in their environment. Where that cannot be read, those count
// that began after since. interrupt sends them SIGINT.
func (c *Child) Offspring(variable string, since time.Time) (interrupt func()) {
	var found []*os.Process
	leader := c.cmd.Process.Pid
	pids, _ := process.Pids()
	for _, pid := range pids {
		if group, _ := unix.Getpgid(int(pid)); group != leader || int(pid) == leader {
			continue
		}
		candidate := process.Process{Pid: pid}
		env, err := candidate.Environ()
		belongs := slices.Contains(env, variable)
		if err != nil {
			began, _ := candidate.CreateTime()
			belongs = began >= since.UnixMilli()
		}
		if !belongs {
			continue
		}
		if handle, err := os.FindProcess(int(pid)); err == nil {
			found = append(found, handle)
		}
	}
	return func() {
		for _, handle := range found {
			_ = handle.Signal(os.Interrupt)
			_ = handle.Release()
		}
	}
}
