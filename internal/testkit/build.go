package testkit

import (
	"context"
	"fmt"
	"hash/crc32"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"perch/internal/proc"
)

// firstEnv is the environment before any test gave itself another home or PATH.
var firstEnv = os.Environ()

var goProgram, _ = exec.LookPath("go")

func goTool(args ...string) *exec.Cmd {
	cmd := exec.Command(goProgram, args...)
	cmd.Env = firstEnv
	return cmd
}

// buildKey keeps apart the programs of different checkouts, and of different flags.
func buildKey() string {
	module, _ := goTool("env", "GOMOD", "GOFLAGS").Output()
	return fmt.Sprintf("%08x", crc32.ChecksumIEEE(module))
}

// buildProgram takes a lock, since the tests of several packages run at once.
func buildProgram(path, pkg string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	release, err := proc.Lock(context.Background(), path+".lock", 20*time.Minute)
	if err != nil {
		return err
	}
	defer release()
	if out, err := goTool("build", "-o", path, pkg).CombinedOutput(); err != nil {
		return fmt.Errorf("cannot build %s: %w\n%s", pkg, err, out)
	}
	return nil
}
