//go:build real

package e2e

import (
	"debug/elf"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"

	kit "perch/internal/testkit"
)

// TestThePackagesRunOutsideTheCheckout builds only this machine's target.
func TestThePackagesRunOutsideTheCheckout(t *testing.T) {
	t.Parallel()
	dist := t.TempDir()
	run := func(program string, args ...string) string {
		t.Helper()
		cmd := exec.Command(program, args...)
		cmd.Dir = dist
		r := finish(cmd)
		if r.code != 0 {
			t.Fatalf("%s: %s%s", cmd, r.out, r.err)
		}
		return r.out
	}
	release, err := filepath.Abs("../scripts/release")
	kit.Must(t, err)
	run(release, "--out", ".", "--target", "linux/"+runtime.GOARCH, "v1.2.3-rc1")
	archive, deb := "perch_1.2.3-rc1_linux_"+runtime.GOARCH, "perch_1.2.3-rc1_"+runtime.GOARCH+".deb"
	kit.Contains(t, run("sha256sum", "--check", "SHA256SUMS"), archive+".tar.gz: OK", deb+": OK")
	kit.Contains(t, run("dpkg-deb", "--field", deb), "Version: 1.2.3~rc1", "Architecture: "+runtime.GOARCH)
	run("tar", "-xf", archive+".tar.gz")
	run("dpkg-deb", "--extract", deb, "root")

	for path, part := range map[string]string{
		archive + "/completions/perch.ps1": "Register-ArgumentCompleter", "root/usr/share/bash-completion/completions/perch": "__start_perch",
		archive + "/perch.service": "perch serve", "root/usr/lib/systemd/user/perch.service": "perch serve",
		archive + "/THIRD-PARTY-NOTICES": "modernc.org/sqlite", "root/usr/share/doc/perch/copyright": "The perch authors",
	} {
		kit.Contains(t, kit.Read(filepath.Join(dist, path)), part)
	}
	for _, program := range []string{archive + "/perch", "root/usr/bin/perch"} {
		u := newUserWithHub(t)
		u.program = filepath.Join(dist, program)
		binary, err := elf.Open(u.program)
		kit.Must(t, err)
		if binary.Section(".interp") != nil {
			t.Errorf("%s is not static", program)
		}
		kit.Must(t, binary.Close())
		kit.Contains(t, u.run("version").out, "perch v1.2.3-rc1\n")
		u.run("up", "--yes", "--model", "o/r")
		kit.Contains(t, u.run("chat", "hello").out, "r-Q4_K_M.gguf")
	}
}
