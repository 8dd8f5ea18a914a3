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

// with returns a rig whose commands have further variables, each written as NAME=value.
func (r Rig) with(variables ...string) Rig {
	command := r.Command
	r.Command = func(args ...string) *exec.Cmd {
		cmd := command(args...)
		cmd.Env = append(cmd.Env, variables...)
		return cmd
	}
	return r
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

// find returns the home's processes whose command lines hold part.
func (r Rig) find(part string) (pids []int) {
	for pid, command := range kit.Processes(string(r.Home)) {
		if strings.Contains(command, part) {
			pids = append(pids, pid)
		}
	}
	return pids
}

// kill sends SIGKILL, and reports whether any of the processes was there to get it.
func kill(pids []int) (hit bool) {
	for _, pid := range pids {
		if process, err := os.FindProcess(pid); err == nil && process.Kill() == nil {
			hit = true
		}
	}
	return hit
}

func (r Rig) expectNoProcess() {
	r.T.Helper()
	kit.Eventually(r.T, "no process is left", func() bool { return len(kit.Processes(string(r.Home))) == 0 })
}

// server is the entry of a stand-in whose process bears the home's mark.
func (r Rig) server(name string) string {
	return "    - {name: " + name + ", " + kit.MCPServer(r.T, "as-"+name, string(r.Home)) + "}\n"
}
