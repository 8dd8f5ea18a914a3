package e2e

import (
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	kit "perch/internal/testkit"
)

// withMounts runs a shell script, whose $0 is perch, in a namespace where it may mount a real small disk.
func (u *user) withMounts(text string, args ...string) result {
	script := exec.Command("/bin/sh", append([]string{"-c", "PATH=$PATH:/usr/bin:/bin\n" + text, u.program}, args...)...)
	script.Env, script.Dir = u.env.List(), u.dir
	script.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWNS,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}},
	}
	return finish(script)
}

func TestAFullDiskLosesNothing(t *testing.T) {
	t.Parallel()
	u := newUserWithHub(t)
	large := kit.Weights("llama", 40<<20)
	u.hub.Add("o/large/large-Q8_0.gguf", large)
	r := u.withMounts(`
		install() { "$0" setup --yes --no-start --model o/large --dir small "$@" 2>&1 | tail -n 1; }
		mkdir small && mount -t tmpfs -o size=20m tmpfs small || exit
		install
		mount -o remount,size=60m small
		(until [ -s small/o--large/large-Q8_0.gguf.part.json ]; do sleep 0.01; done; cat /dev/zero > small/filler 2>/dev/null) &
		install --limit-rate 10M
		wait; ls -s small/o--large/*.part; rm small/filler
		install
		cp small/o--large/large-Q8_0.gguf result`)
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

// TestAFullHomeFailsAnInstallCleanly leaves each of the install's writers, in turn, without room.
func TestAFullHomeFailsAnInstallCleanly(t *testing.T) {
	t.Parallel()
	u, random := newUserWithHub(t), rand.New(rand.NewPCG(1, 2))
	u.hub.Add("o/next/next-Q8_0.gguf", weights)
	u.publishEmbeddingModel(3000) // 48 kB to download, and as much to convert it
	freeKB := []string{"0", "4", "8"}
	for i := range 5 {
		freeKB = append(freeKB, fmt.Sprint(12+24*i+4*random.IntN(6)))
	}
	r := u.withMounts(`
		mkdir perch && mount -t tmpfs -o size=4m,mode=700 tmpfs perch || exit
		try() { said=$("$0" "$@" 2>&1) || echo "$said" | tail -n 1; }
		for free; do
			"$0" setup --yes --no-start --model o/r >/dev/null || exit
			cat /dev/zero > perch/filler 2>/dev/null; truncate -s -${free}K perch/filler
			try setup --yes --no-start --model o/next
			try tools index --yes
			"$0" status --json | grep -q '"model": "o/' || exit
			rm perch/filler
			"$0" tools index --yes >/dev/null && "$0" down >/dev/null || exit
			find perch -name '*.tmp*' -o -name '*.part*'
			rm -r perch/runtime/embedding
		done`, freeKB...)
	if r.code != 0 {
		t.Fatalf("this test needs user namespaces, and got %+v", r)
	}
	kit.Contains(t, r.out, "install-state.json", "setup.json", "embedding/checkpoint is full", ".gguf: no space left")
	expectMends(t, r.out)
}

func expectMends(t *testing.T, errors string) {
	t.Helper()
	for line := range strings.Lines(errors) {
		if !strings.Contains(line, "free some space") && !strings.Contains(line, "has room") {
			t.Errorf("this names no mend: %s", line)
		}
	}
}

// TestAFullHomeLosesNothingOfTheDaemons has each of the daemon's and the commands' writers find no room, in a running daemon and in a new one.
func TestAFullHomeLosesNothingOfTheDaemons(t *testing.T) {
	t.Parallel()
	u, brain := newUser(t), kit.NewBrain(t)
	kit.Write(t, u.path("config.yaml"), brain.Config()+"mcp: {servers: [{name: s, "+kit.MCPServer(t, "chatty")+"}]}")
	r := u.withMounts(`
		mkdir perch && mount -t tmpfs -o size=4m,mode=700 tmpfs perch && cp config.yaml perch || exit
		try() { said=$("$0" "$@" 2>&1) || echo "$said" | tail -n 1; }
		"$0" chat "said before" >/dev/null && "$0" servers add kept --disabled -e API_KEY=kept-secret -- true >/dev/null || exit
		token=$("$0" gateway token) settings=$(cat perch/config.yaml perch/.env)
		for daemon in running new; do
			cat /dev/zero >> perch/filler 2>/dev/null
			try chat --continue "$(seq 20000)"
			try servers add lost --disabled -e API_KEY=lost-secret -- true
			try servers disable s
			try gateway token --rotate
			try servers restart s
			try tools call s__echo
			"$0" down >/dev/null || exit
		done
		rm perch/filler
		[ "$("$0" gateway token)" = "$token" ] && [ "$(cat perch/config.yaml perch/.env)" = "$settings" ] || exit
		"$0" chat --continue "call mcp__s__echo {}" >/dev/null && "$0" down >/dev/null || exit
		find perch -name '*.tmp*'`)
	if r.code != 0 {
		t.Fatalf("this test needs user namespaces, and got %+v", r)
	}
	kit.Contains(t, r.out, "cannot save the chat", ".env", "config.yaml", "gateway.json")
	expectMends(t, r.out)
	requests := brain.Requests()
	kit.Contains(t, requests[len(requests)-1].Get("messages.#.content").Raw, `"said before","said before"`)
}
