package testkit

import (
	"fmt"
	"strings"
	"testing"
)

// MemoryMiB reads a field, such as VmRSS, of a process's status. It is zero once the process is gone.
func MemoryMiB(pid int, field string) float64 {
	_, rest, _ := strings.Cut(Read(fmt.Sprintf("/proc/%d/status", pid)), field+":")
	var kiB float64
	_, _ = fmt.Sscan(rest, &kiB)
	return kiB / 1024
}

// PeakMiB is the peak memory, without its children's, of the one of [Processes] whose command line holds part.
func PeakMiB(t testing.TB, mark, part string) float64 {
	t.Helper()
	for pid, command := range Processes(mark) {
		if strings.Contains(command, part) {
			return MemoryMiB(pid, "VmHWM")
		}
	}
	t.Fatalf("no process is %s", part)
	return 0
}
