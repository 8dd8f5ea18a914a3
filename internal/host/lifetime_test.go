package host_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"perch/internal/approval"
	"perch/internal/config"
	"perch/internal/host"
	kit "perch/internal/testkit"
)

// wrapped is the stand-in behind a shell script, which runs before first.
func wrapped(t *testing.T, before string, quirks ...string) string {
	t.Helper()
	standIn := kit.Program(t, "perch/internal/testkit/standin")
	return "command: " + kit.Script(t, t.TempDir(), "wrapper", fmt.Sprintf("%s\n%q mcp %s", before, standIn, strings.Join(quirks, " ")))
}

func TestASlowServerDelaysNothingOnceItsToolsAreKnown(t *testing.T) {
	t.Parallel()
	gate := kit.Write(t, filepath.Join(t.TempDir(), "open"), "")
	slow := "name: slow, " + wrapped(t, fmt.Sprintf("until [ -e %q ]; do sleep 0.02; done", gate))
	f := start(t, slow)
	f.Close()
	kit.Must(t, os.Remove(gate))

	f.Host = host.New(f.home, f.db, new(approval.Queue))
	f.configure(slow, "name: hung, "+kit.MCPServer(t, "silent"), "name: good, "+kit.MCPServer(t))
	kit.Contains(t, f.call("good__echo", ""), "echo")
	kit.Must(t, f.Await(t.Context(), 0))
	if status := f.Servers()[0]; status.State != host.Starting || status.Tools != 9 {
		t.Errorf("got %+v, want the tools of the last run", status)
	}
	kit.Contains(t, strings.Join(f.Absences(), "\n"), "hung is left out: it is still starting")
	time.AfterFunc(50*time.Millisecond, func() { _ = os.WriteFile(gate, nil, 0o600) })
	kit.Contains(t, f.call("slow__echo", ""), "echo")

	if patience := config.NewServer("s").StartupTimeout; patience != 2*time.Minute {
		t.Errorf("a cold start may take %v", patience)
	}
	f.configure("name: slow, " + kit.MCPServer(t, "silent"))
	if tools := f.Tools(); len(tools) > 0 {
		t.Errorf("another program under the same name has %d tools", len(tools))
	}
}

func TestNoDescendantOutlivesItsServer(t *testing.T) {
	t.Parallel()
	mark := t.TempDir()
	f := start(t, fmt.Sprintf("name: s, env: {MARK: %q}, ", mark)+wrapped(t, "setsid sleep 600 </dev/null >/dev/null 2>&1 &", "stubborn"))
	if running := kit.Processes(mark); len(running) != 3 {
		t.Fatalf("want the wrapper, the server and its detached child: %v", running)
	}
	f.Close()
	kit.Eventually(t, "all are gone", func() bool { return len(kit.Processes(mark)) == 0 })
}

func TestAServerThatKeepsDyingWaitsLongerUntilItIsRestarted(t *testing.T) {
	t.Parallel()
	starts, mended := filepath.Join(t.TempDir(), "starts"), filepath.Join(t.TempDir(), "mended")
	f := start(t, "name: s, "+wrapped(t, fmt.Sprintf("date +%%s%%N >> %q; [ -e %q ] || { echo no database >&2; exit 1; }", starts, mended)))
	kit.Eventually(t, "it was tried four times", func() bool { return strings.Count(kit.Read(starts), "\n") >= 4 })
	var times [4]time.Duration
	_, err := fmt.Sscan(kit.Read(starts), &times[0], &times[1], &times[2], &times[3])
	if kit.Must(t, err); times[3]-times[2] < 500*time.Millisecond {
		t.Errorf("the third pause was %v", times[3]-times[2])
	}
	_, err = f.try("s__echo", "")
	kit.Fails(t, err, "not running", "exit status 1", "no database")

	kit.Write(t, mended, "")
	kit.Must(t, f.Restart("s"))
	kit.Contains(t, f.call("s__echo", ""), "echo")
	kit.Fails(t, f.Restart("t"), `no server "t"`)
}

func TestTheLimitOfTools(t *testing.T) {
	t.Parallel()
	entry := func(name string, count int) string {
		tools := make([]string, count)
		for i := range tools {
			tools[i] = fmt.Sprintf(`{"name":"t%d"}`, i)
		}
		list := kit.Write(t, filepath.Join(t.TempDir(), "list"), `{"jsonrpc":"2.0","id":2,"result":{"tools":[`+strings.Join(tools, ",")+"]}}\n")
		return fmt.Sprintf("name: %s, command: %s", name, kit.Script(t, t.TempDir(), "server",
			`read l; echo '{"jsonrpc":"2.0","id":1,"result":{"protocolVersion":"2024-11-05"}}'; read l; read l; cat `+list+"; read l"))
	}
	servers := start(t, entry("under", 10_000), entry("over", 10_001)).Servers()
	if kit.Contains(t, servers[1].Error, "limit of 10000 tools"); servers[0].Tools != 10_000 {
		t.Errorf("got %+v", servers[0])
	}
}

func TestADirectEntryHasItsSecretsAndOnlyUngatedServers(t *testing.T) {
	t.Parallel()
	r := newRemote(t, "sse", nil)
	f := start(t, `name: s, env: {KEY: "${TOKEN}"}, `+kit.MCPServer(t), r.entry()+`, headers: {x-key: "${TOKEN}"}`,
		"name: ask, approve: ask, "+kit.MCPServer(t), "name: part, tools: {die: deny}, "+kit.MCPServer(t), "name: less, exclude: [die], "+kit.MCPServer(t))
	var entries []json.RawMessage
	for _, server := range f.All() {
		if entry, err := server.Direct(t.Context()); err == nil {
			entries = append(entries, entry)
		}
	}
	if kit.Contains(t, kit.JSON(entries), `"type":"stdio"`, `"env":{"KEY":"tok-123456"}`, `"type":"sse"`, `"X-Key":"tok-123456"`); len(entries) != 2 {
		t.Errorf("got %s", entries)
	}
}
