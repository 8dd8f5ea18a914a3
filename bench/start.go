//go:build linux

package main

import (
	"bufio"
	"fmt"
	"io"
	"os/exec"
	"path/filepath"
	"time"

	kit "perch/internal/testkit"
)

const initialize = `{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2025-06-18","capabilities":{},"clientInfo":{"name":"b","version":"0"}}}`

func (b *bench) start() {
	empty := filepath.Join(b.dir, "empty")
	run(exec.Command("go", "build", "-o", empty, kit.Write(b, empty+".go", "package main\nfunc main() { println() }")))
	var baseline, version, mcp []float64
	for range 51 {
		baseline = append(baseline, milliseconds(func() { run(exec.Command(empty)) }))
		version = append(version, milliseconds(func() { run(b.command("version")) }))
		mcp = append(mcp, b.firstAnswer())
	}
	const beside = "%.1f× an empty Go program (%.1f ms)"
	report("perch version", fmt.Sprintf("%.1f ms", median(version)), "under 20 ms", beside, median(version)/median(baseline), median(baseline))
	report("perch mcp, start to initialize's answer", fmt.Sprintf("%.1f ms", median(mcp)), "under 25 ms", beside, median(mcp)/median(baseline), median(baseline))
}

func (b *bench) firstAnswer() float64 {
	cmd := b.command("mcp")
	stdin, err := cmd.StdinPipe()
	check(err)
	stdout, err := cmd.StdoutPipe()
	check(err)
	elapsed := milliseconds(func() {
		check(cmd.Start())
		_, _ = io.WriteString(stdin, initialize+"\n")
		_, err := bufio.NewReader(stdout).ReadString('\n')
		check(err)
	})
	check(stdin.Close())
	check(cmd.Wait())
	return elapsed
}

func milliseconds(work func()) float64 {
	began := time.Now()
	work()
	return time.Since(began).Seconds() * 1000
}
