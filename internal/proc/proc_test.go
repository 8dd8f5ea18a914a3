package proc_test

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"perch/internal/proc"
	kit "perch/internal/testkit"
)

// family returns a command that starts a grandchild which ignores SIGTERM, and then runs then.
func family(mark, then string) *exec.Cmd {
	cmd := exec.Command("/bin/sh", "-c", `trap '' TERM; sleep 300 & `+then)
	cmd.Env = append(os.Environ(), "MARK="+mark)
	return cmd
}

func gone(mark string) func() bool { return func() bool { return len(kit.Processes(mark)) == 0 } }

func TestStopEndsAStubbornTree(t *testing.T) {
	mark := t.TempDir()
	child, err := proc.Start(family(mark, "wait"))
	kit.Must(t, err)
	kit.Eventually(t, "the grandchild runs", func() bool { return len(kit.Processes(mark)) == 2 })
	child.Stop(10 * time.Millisecond)
	kit.Eventually(t, "the tree is gone", gone(mark))
}

func TestARootThatExitsTakesItsTreeAlong(t *testing.T) {
	mark := t.TempDir()
	out, err := proc.Output(t.Context(), family(mark, "echo last words; exit 3"))
	kit.Fails(t, err, "exit status 3")
	kit.Contains(t, out, "last words")
	kit.Eventually(t, "the tree is gone", gone(mark))
}

func TestRunEndsWithItsContext(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	if err := proc.Run(ctx, family(t.TempDir(), "wait")); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v", err)
	}
}

func TestALockLivesAsLongAsItsHolder(t *testing.T) {
	path := kit.Write(t, filepath.Join(t.TempDir(), "a.lock"), "1") // left by a crash, and naming a live pid
	if proc.Alive(path) || proc.Alive(path+".missing") {
		t.Error("a lock without a holder is alive")
	}
	release, err := proc.Lock(t.Context(), path, time.Second)
	kit.Must(t, err)
	if _, err := proc.Lock(t.Context(), path, 20*time.Millisecond); !errors.Is(err, proc.ErrLocked) || !proc.Alive(path) {
		t.Errorf("a second lock got %v", err)
	}
	release()
	if proc.Alive(path) {
		t.Error("a released lock is alive")
	}
}

func TestBaseEnvHoldsNoSecrets(t *testing.T) {
	t.Setenv("ANTHROPIC_API_KEY", "secret")
	t.Setenv("https_proxy", "http://127.0.0.1:1")
	t.Setenv("LC_TIME", "C")
	got := kit.JSON(proc.BaseEnv().With(proc.Env{"COLOR": "blue"}).List())
	kit.Contains(t, got, "PATH=", "https_proxy=", "LC_TIME=C", "COLOR=blue")
	kit.Lacks(t, got, "secret")
}

func TestLookPathNamesWhatItSearched(t *testing.T) {
	dir := t.TempDir()
	want := kit.Script(t, dir, "hello", "")
	t.Chdir(dir)
	if got, _ := (proc.Env{"PATH": "/nowhere:" + dir}).LookPath("hello"); got != want {
		t.Errorf("got %q", got)
	}
	_, err := proc.Env{"PATH": "/nowhere:."}.LookPath("hello")
	kit.Fails(t, err, "hello", "/nowhere:.")
}
