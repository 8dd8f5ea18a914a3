//go:build unix

package tty

import (
	"os"
	"slices"
	"time"

	"github.com/shirou/gopsutil/v4/process"
	"golang.org/x/sys/unix"
)

// Descendants finds the processes in the child's group that have variable, given
// as NAME=value, in their environment. A process whose environment cannot be read
// counts if it began after since. interrupt sends them all SIGINT.
func (c *Child) Descendants(variable string, since time.Time) (interrupt func()) {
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
