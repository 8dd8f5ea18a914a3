//go:build unix

package proc

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"time"
)

// keeperScript leads a tree's process group. Its stdin is a pipe from this
// process, so however this process ends, the read returns. The script then kills
// each process whose environment has the mark $1, and at last its own group.
const keeperScript = `trap '' HUP INT TERM; echo; read _
[ -z "$1" ] || for found in $(grep -lsxzF "$1" /proc/[0-9]*/environ); do
	found=${found#/proc/}; kill -s KILL "${found%/environ}"
done
kill -s KILL 0`

// tree is a process group. While the keeper is not reaped, no other process
// can get the group's id, so signalling it is safe.
type tree struct {
	mu     sync.Mutex
	keeper *exec.Cmd // It is nil once it is reaped.
	stdin  io.Closer
	// output ends when the keeper does.
	output *os.File
}

func startTree(cmd *exec.Cmd) (*tree, error) {
	t, err := startKeeper(markOf(cmd))
	if err != nil {
		return nil, fmt.Errorf("cannot start /bin/sh to watch over %s: %w", cmd.Path, err)
	}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pgid: t.keeper.Process.Pid}
	if err := cmd.Start(); err != nil {
		t.kill()
		return nil, err
	}
	return t, nil
}

func markOf(cmd *exec.Cmd) string {
	if last := len(cmd.Env) - 1; last >= 0 && strings.HasPrefix(cmd.Env[last], markVariable+"=") {
		return cmd.Env[last]
	}
	return ""
}

func startKeeper(mark string) (*tree, error) {
	keeper := exec.Command("/bin/sh", "-c", keeperScript, "perch-keeper", mark)
	keeper.Env, keeper.Dir = []string{}, "/"
	keeper.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	stdin, err := keeper.StdinPipe()
	if err != nil {
		return nil, err
	}
	output, err := keeper.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := keeper.Start(); err != nil {
		return nil, err
	}
	t := &tree{keeper: keeper, stdin: stdin, output: output.(*os.File)}
	// The keeper prints a line once it ignores signals.
	if _, err := output.Read(make([]byte, 1)); err != nil {
		t.kill()
		return nil, err
	}
	return t, nil
}

func (t *tree) terminate() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.keeper != nil {
		_ = syscall.Kill(-t.keeper.Process.Pid, syscall.SIGTERM)
	}
}

func (t *tree) kill() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.keeper != nil {
		_ = t.stdin.Close()
		_ = t.output.SetReadDeadline(time.Now().Add(2 * time.Second)) // A stopped keeper would never exit.
		_, _ = io.Copy(io.Discard, t.output)
		_ = syscall.Kill(-t.keeper.Process.Pid, syscall.SIGKILL)
		_ = t.keeper.Wait()
		t.keeper = nil
	}
}

func detach(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
}
