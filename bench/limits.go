//go:build linux

package main

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"time"

	kit "perch/internal/testkit"
)

// The caps under which perch must take or refuse an input.
const (
	limitMiB  = 512
	limitTime = 20 * time.Second
)

// limits tries each limit just under and far over. After each try the daemon must still answer.
func (b *bench) limits() {
	b.emptyHome()
	peer := kit.Program(b, "perch/bench/peer")
	// It prints a result of $N bytes without holding it, and leaves all else to the peer.
	printer := kit.Script(b, b.dir, "printer", `PATH=/usr/bin:/bin; while read -r line; do case $line in
*'"large"'*) printf '{"jsonrpc":"2.0","id":%s,"result":{"content":[{"type":"text","text":"' "$(echo "$line" | sed 's/.*"id":\([0-9]*\).*/\1/')"
	head -c "$N" /dev/zero | tr '\0' .; echo '"}]}}' ;;
*) echo "$line" | `+peer+` stdio ;; esac; done`)
	try := func(what, fields, want string, act func(url, token string) string) {
		url, token := b.gatewayTo(fields)
		var got string
		took := milliseconds(func() { got = act(url, token) })
		if peak := peakMiB(string(b.home()), "serve"); !strings.Contains(got, want) || peak > limitMiB || took > float64(limitTime.Milliseconds()) {
			b.Fatalf("%s took %.0f ms and %.0f MiB, and gave %.300s", what, took, peak, got)
		} else {
			report(what, fmt.Sprintf("%.0f MiB", peak), fmt.Sprintf("under %d MiB", limitMiB), "%.0f ms, and it says %q", took, want)
		}
		run(b.command("status"))
	}
	callTool := func(tool, arguments string) func(url, token string) string {
		return func(url, token string) string {
			client := kit.Dial(b, url, token)
			reply, err := client.Call(tool, arguments)
			got := fmt.Sprintf("%s %v", reply[max(0, len(reply)-400):], err)
			call(client, "peer__echo", 5)
			return got
		}
	}
	printing := func(size int) string { return fmt.Sprintf("command: %q, env: {N: %d}", printer, size) }
	try("A result of 63 MiB", printing(63<<20), `..."}]}}`, callTool("peer__large", "{}"))
	try("A result of 1 GiB", printing(1<<30), "limit of 64 MiB", callTool("peer__large", "{}"))

	listing := func(tools int) string {
		return fmt.Sprintf("command: %q, args: [stdio], env: {TOOLS: %d}", peer, tools-2)
	}
	nested := func(levels int) string {
		return `{"text":"hello","a":` + strings.Repeat("[", levels-3) + strings.Repeat("]", levels-3) + "}"
	}
	try("A call nested 1,000 deep", listing(2), "hello", callTool("peer__echo", nested(1000)))
	try("A call nested 20,000,000 deep", listing(2), "1000 levels", callTool("peer__echo", nested(20_000_000)))
	try("A request without end", listing(2), "limit of 64 MiB", postZeros)

	servers := func(string, string) string { return run(b.command("servers", "list")) }
	try("10,000 tools", listing(10_000), "10000 tools", servers)
	try("200,000 tools", listing(200_000), "limit of 10000 tools", servers)

	withSecrets := func(size int64) func(string, string) string {
		return func(string, string) string {
			kit.Write(b, b.home().Secrets(), strings.Repeat("# a comment line\n", int(min(size, 5<<20)/17)))
			check(os.Truncate(b.home().Secrets(), max(size-17, 0)))
			defer os.Remove(b.home().Secrets())
			out, _ := b.command("tools", "list", "--json").CombinedOutput()
			return string(out)
		}
	}
	try("A .env of 4 MiB", listing(2), "mcp__peer__echo", withSecrets(4<<20))
	try("A .env of 8 GiB", listing(2), "4 MiB", withSecrets(8<<30))
	b.emptyHome()
}

func postZeros(url, token string) string {
	zeros, err := os.Open("/dev/zero")
	check(err)
	request, err := http.NewRequest(http.MethodPost, url, zeros)
	check(err)
	request.Header.Set("Authorization", "Bearer "+token)
	response, err := http.DefaultClient.Do(request)
	check(err)
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body)
	return string(body)
}
