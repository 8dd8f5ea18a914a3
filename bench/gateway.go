//go:build linux

package main

import (
	"bytes"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tidwall/gjson"

	"perch/internal/httpx"
	"perch/internal/proc"
	kit "perch/internal/testkit"
)

const echoArguments = `{"text":"hello"}`

func (b *bench) gateway() {
	peer := kit.Program(b, "perch/bench/peer")
	backEnd, stopBackEnd := b.listener("", peer, "http", "{port}")
	defer stopBackEnd()
	proxy, stopProxy := b.listener("", peer, "proxy", "{port}", backEnd)
	defer stopProxy()

	url, token := b.gatewayTo(fmt.Sprintf("url: %q", backEnd))
	plain, hosted := kit.Dial(b, proxy, ""), kit.Dial(b, url, token)
	for _, row := range []struct {
		what, tool, target string
		calls, size        int
	}{{"Gateway, an echo call", "echo", "at most 1.5×", 20_000, 5}, {"Gateway, a 1 MB result", "large", "at most 3×", 400, 1_000_000}} {
		var baseline, gateway []float64
		for range row.calls {
			baseline = append(baseline, milliseconds(func() { call(plain, row.tool, row.size) }))
			gateway = append(gateway, milliseconds(func() { call(hosted, "peer__"+row.tool, row.size) }))
		}
		report(row.what, fmt.Sprintf("%.2f×", median(gateway)/median(baseline)), row.target,
			"%.0f µs, against %.0f µs through a proxy that only forwards bytes", 1000*median(gateway), 1000*median(baseline))
	}

	url, token = b.gatewayTo(fmt.Sprintf("command: %q, args: [stdio]", peer))
	rate, memory := b.callsASecond(url, token, "peer__echo"), kit.PeakMiB(b, string(b.home()), "serve")
	node, programs := kit.Cached(b, "node", "bin", "node"), kit.Cached(b, "npm", "node_modules", ".bin")
	for name, args := range map[string][]string{
		"supergateway": {"--stdio", peer + " stdio", "--outputTransport", "streamableHttp", "--stateful", "--logLevel", "none", "--port", "{port}"},
		"mcp-proxy":    {"--host", httpx.Loopback, "--port", "{port}", "--", peer, "stdio"},
	} {
		mark := filepath.Join(b.dir, "mark-"+name)
		other, stop := b.listener(mark, node, append([]string{filepath.Join(programs, name)}, args...)...)
		otherRate, otherMemory := b.callsASecond(other+"/mcp", "", "echo"), kit.PeakMiB(b, mark, name)
		stop()
		report("Gateway, 16 callers, against "+name, fmt.Sprintf("%.1f×", rate/otherRate), "at least 3×", "%.0f calls a second, against %.0f", rate, otherRate)
		report("  and its memory", fmt.Sprintf("%.2f×", memory/otherMemory), "at most 0.33×", "%.0f MiB, against %.0f MiB", memory, otherMemory)
	}
	run(b.command("down"))
}

// gatewayTo starts a daemon that hosts one server, "peer".
func (b *bench) gatewayTo(fields string) (url, token string) {
	run(b.command("down"))
	kit.Write(b, b.home().Config(), "mcp: {servers: [{name: peer, "+fields+"}]}")
	access := gjson.Parse(run(b.command("gateway", "token", "--json")))
	return access.Get("url").Str, access.Get("token").Str
}

// listener starts a program on a free port, which takes the place of "{port}" in args. mark is in its environment.
func (b *bench) listener(mark, program string, args ...string) (url string, stop func()) {
	port, err := httpx.FreePort()
	check(err)
	cmd := exec.Command(program)
	for _, arg := range args {
		cmd.Args = append(cmd.Args, strings.ReplaceAll(arg, "{port}", strconv.Itoa(port)))
	}
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "MARK=" + mark}
	child, err := proc.Start(cmd)
	check(err)
	address := net.JoinHostPort(httpx.Loopback, strconv.Itoa(port))
	kit.Eventually(b, program+" listens", func() bool {
		conn, err := net.Dial("tcp", address)
		return err == nil && conn.Close() == nil
	})
	return "http://" + address, func() { child.Stop(time.Second) }
}

func call(client *kit.Client, tool string, size int) {
	reply, err := client.Call(tool, echoArguments)
	if check(err); len(reply) < size || size < 100 && !bytes.Contains(reply, []byte(`"text":"hello"`)) {
		panic(fmt.Sprintf("%s answered %.200s", tool, reply))
	}
}

func (b *bench) callsASecond(url, token, tool string) float64 {
	const callers, warmUp, span = 16, 3 * time.Second, 8 * time.Second
	var clients []*kit.Client
	for range callers {
		clients = append(clients, kit.Dial(b, url, token))
	}
	var calls atomic.Int64
	var calling sync.WaitGroup
	began := time.Now()
	for _, client := range clients {
		calling.Go(func() {
			for time.Since(began) < warmUp+span {
				if call(client, tool, 5); time.Since(began) > warmUp {
					calls.Add(1)
				}
			}
		})
	}
	calling.Wait()
	return float64(calls.Load()) / span.Seconds()
}
