package proc_test

import (
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"perch/internal/proc"
)

func TestACommandIsFoundOnTheGivenPathAlone(t *testing.T) {
	dir, name := t.TempDir(), "tool"
	if runtime.GOOS == "windows" {
		name += ".cmd"
	}
	if err := os.WriteFile(filepath.Join(dir, name), nil, 0o700); err != nil {
		t.Fatal(err)
	}
	t.Chdir(dir)
	if got, err := (proc.Env{"PATH": dir}).LookPath("tool"); got != filepath.Join(dir, name) {
		t.Errorf("got %q, %v", got, err)
	}
	if got, err := (proc.Env{"PATH": "."}).LookPath("tool"); err == nil {
		t.Errorf("a relative folder gave %q", got)
	}
}
