// Package soak gives the real binary a bad day. The tests do so briefly, and the benchmarks at length.
package soak

import (
	"bytes"
	"os"
	"os/exec"
	"strings"
	"testing"

	"perch/internal/home"
	kit "perch/internal/testkit"
)

// Rig is a home of its own, and the way to run perch in it.
type Rig struct {
	T       testing.TB
	Home    home.Home
	Command func(args ...string) *exec.Cmd
}

// try returns what a command printed, and whether it succeeded.
func (r Rig) try(args ...string) (printed string, ok bool) {
	var out, diagnostics bytes.Buffer
	cmd := r.Command(args...)
	cmd.Stdout, cmd.Stderr = &out, &diagnostics
	if cmd.Run() != nil {
		return out.String() + diagnostics.String(), false
	}
	return strings.TrimSpace(out.String()), true
}

func (r Rig) run(args ...string) string {
	r.T.Helper()
	printed, ok := r.try(args...)
	if !ok {
		r.T.Fatalf("perch %s failed: %s", strings.Join(args, " "), printed)
	}
	return printed
}

// kill sends SIGKILL to the home's processes whose command lines hold part, and reports whether there was one.
func (r Rig) kill(part string) (found bool) {
	for pid, command := range kit.Processes(string(r.Home)) {
		if process, err := os.FindProcess(pid); err == nil && strings.Contains(command, part) {
			found = process.Kill() == nil || found
		}
	}
	return found
}

// server is the entry of a stand-in whose process bears the home's mark.
func (r Rig) server(name string) string {
	return "    - {name: " + name + ", " + kit.MCPServer(r.T, "as-"+name, string(r.Home)) + "}\n"
}
