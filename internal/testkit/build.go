package testkit

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"perch/internal/proc"
)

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
	if out, err := exec.Command("go", "build", "-o", path, pkg).CombinedOutput(); err != nil {
		return fmt.Errorf("cannot build %s: %w\n%s", pkg, err, out)
	}
	return nil
}
