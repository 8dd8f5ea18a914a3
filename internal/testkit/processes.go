package testkit

import (
	"slices"
	"strings"

	"github.com/shirou/gopsutil/v4/process"
)

// Processes returns the command lines, by pid, of the living processes whose
// environment or arguments hold mark, such as a test's own folder.
func Processes(mark string) map[int]string {
	found := map[int]string{}
	all, _ := process.Processes()
	for _, p := range all {
		command, _ := p.Cmdline() // empty for one that has exited
		env, _ := p.Environ()
		if command != "" && slices.ContainsFunc(append(env, command), func(s string) bool { return strings.Contains(s, mark) }) {
			found[int(p.Pid)] = command
		}
	}
	return found
}
