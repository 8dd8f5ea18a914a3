package testkit

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// CheckTypes fails the test unless TypeScript accepts source, which may import the npm packages.
func CheckTypes(t testing.TB, source string) {
	t.Helper()
	dir, modules := t.TempDir(), Cached(t, "npm", "node_modules")
	Must(t, os.Symlink(modules, filepath.Join(dir, "node_modules")))
	tsc := exec.Command(Cached(t, "node", "bin", "node"), filepath.Join(modules, "typescript", "bin", "tsc"),
		"--noEmit", "--strict", "--skipLibCheck", "--module", "nodenext", "--lib", "es2022", Write(t, filepath.Join(dir, "checked.ts"), source))
	tsc.Dir = dir
	if out, err := tsc.CombinedOutput(); err != nil {
		t.Errorf("%v: %s\n%s", err, out, source)
	}
}
