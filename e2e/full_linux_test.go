package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	kit "perch/internal/testkit"
)

// TestAFullDiskLosesNothing uses a real small disk, mounted in a namespace of the test's own.
func TestAFullDiskLosesNothing(t *testing.T) {
	t.Parallel()
	u := newUserWithHub(t)
	large := kit.Weights("llama", 40<<20)
	u.hub.Add("o/large/large-Q8_0.gguf", large)
	script := exec.Command("/bin/sh", "-c", `
		PATH=$PATH:/usr/bin:/bin
		install() { "$0" setup --yes --no-start --model o/large --dir small "$@" 2>&1 | tail -n 1; }
		mkdir small && mount -t tmpfs -o size=20m tmpfs small || exit
		install
		mount -o remount,size=60m small
		(until [ -s small/o--large/large-Q8_0.gguf.part.json ]; do sleep 0.01; done; cat /dev/zero > small/filler 2>/dev/null) &
		install --limit-rate 10M
		wait; ls -s small/o--large/*.part; rm small/filler
		install
		cp small/o--large/large-Q8_0.gguf result`, u.program)
	script.Env, script.Dir = u.env.List(), u.dir
	script.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWNS,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}},
	}
	r := finish(script)
	lines := strings.Split(r.out, "\n")
	if r.code != 0 || len(lines) != 5 {
		t.Fatalf("this test needs user namespaces, and got %+v", r)
	}
	kit.Contains(t, lines[0], "needs 0.04 GB on disk", "0.02 GB free", "--dir")
	kit.Contains(t, lines[1], "is full", "free some space", "keeps what is downloaded")
	var keptKB int
	if _, _ = fmt.Sscan(lines[2], &keptKB); keptKB < 2000 || kit.Read(u.path("result")) != string(large) {
		t.Errorf("%d kB were kept, or the file is wrong: %s", keptKB, lines[3])
	}
}
