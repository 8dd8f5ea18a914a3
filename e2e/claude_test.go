//go:build real

package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/tidwall/gjson"

	kit "perch/internal/testkit"
)

// withClaude routes chat to the real CLI, which talks to a scripted API. "direct" is the same with that handoff.
func (u *user) withClaude(api *kit.Brain, llm, servers string) {
	backend := fmt.Sprintf(`command: [%q, -p, --model, "{model}"], env: %s`, kit.ClaudeCLI(u.t), kit.JSON(api.ClaudeEnv(u.t)))
	u.configure(fmt.Sprintf("llm: {routing: {chat: 'claude:sonnet'}, backends: {claude: {%s}, direct: {%[1]s, handoff: direct}, %s}\nmcp: {servers: [%s]}", backend, llm, servers))
}

func (u *user) handedOver() []string {
	files, _ := filepath.Glob(u.home.State("turns", "*", "mcp.json"))
	return files
}

func TestTheClaudeCLICallsThroughTheGate(t *testing.T) {
	t.Parallel()
	u, api := newUser(t), kit.NewBrain(t)
	slow := kit.Script(t, u.path("bin"), "slow", fmt.Sprintf("/bin/sleep 4; exec %q mcp", kit.Program(t, "perch/internal/testkit/standin")))
	u.withClaude(api, "}", fmt.Sprintf("{name: s, command: %q, env: {TOKEN: stays-home}}", slow))
	u.run("tools", "list")
	u.run("down") // its tools are known, and it is cold

	kit.Contains(t, u.run("chat", u.note("unasked")).out, "nobody to ask") // so the slow server's tools were there
	kit.Contains(t, api.Requests()[0].Get("system").Raw, "MCP servers", "mcp__s__echo")

	term := u.inTerminal("chat", u.note("approved"))
	term.expect("Allow mcp__s__note?")
	entry := gjson.Get(kit.Read(u.handedOver()[0]), "mcpServers.s")
	kit.Lacks(t, entry.Raw, "stays-home")
	term.expect("", "y\r")
	term.expect("The tool said")
	term.expectExit(0)
	if status, _ := send(t, http.DefaultClient, "POST", entry.Get("url").Str, "{}", "Authorization", entry.Get("headers.Authorization").Str); status != http.StatusUnauthorized {
		t.Errorf("the turn's token has outlived it: %d", status)
	}

	term = u.inTerminal("chat", "--continue", u.note("stopped"))
	term.expect("Allow mcp__s__note?", "\x03")
	term.expectExit(1)
	kit.Eventually(t, "the turn's files are gone", func() bool { return len(u.handedOver()) == 0 })
	u.expectNotes("approved")
}

func TestTheClaudeCLIGetsHundredsOfToolsOnDemand(t *testing.T) {
	t.Parallel()
	u, api := newUser(t), kit.NewBrain(t)
	u.withClaude(api, "}", fmt.Sprintf("{name: s, %s}, {name: many, command: %q, args: [stdio], env: {TOOLS: 300}}", kit.MCPServer(t), kit.Program(t, "perch/bench/peer")))
	u.run("tools", "list")

	found := u.json("chat", `call mcp__perch__search_tools {"query":"get_record_217"}`)
	kit.Contains(t, found.Get("tool_calls.0.result").Str, "many__get_record_217", "inputSchema")
	if offered := api.Requests()[0].Get("tools.#.name").Raw; offered != `["mcp__perch__call_tool","mcp__perch__search_tools"]` {
		t.Errorf("the model was offered %.200s", offered)
	}

	_, arguments, _ := strings.Cut(u.note("found"), "mcp__s__note ")
	call := `call mcp__perch__call_tool {"name":"s__note","arguments":` + arguments + "}"
	kit.Contains(t, u.run("chat", call).out, "nobody to ask")
	kit.Contains(t, u.json("chat", "--yes", call).Get("tool_calls.0.name").Str, "mcp__s__note")
	u.expectNotes("found")
}

func TestTheClaudeCLIAsAFallbackRepeatsNoCall(t *testing.T) {
	t.Parallel()
	u, api := newUser(t), kit.NewBrain(t)
	var requests atomic.Int32
	target, _ := url.Parse(strings.TrimSuffix(api.URL, "/v1"))
	failsLater := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPost && requests.Add(1) > 1 {
			api.Repeat()
			http.Error(w, "down", http.StatusForbidden)
			return
		}
		httputil.NewSingleHostReverseProxy(target).ServeHTTP(w, r)
	}))
	defer failsLater.Close()
	u.withClaude(api, fmt.Sprintf("first: {http: %q}}, fallbacks: [claude:sonnet]", failsLater.URL), "{name: s, "+kit.MCPServer(t)+"}")
	kit.Contains(t, u.run("chat", "--yes", "--brain", "first:m", u.note("once")).out, "it has run already in this turn, and returned: note")
	u.expectNotes("once")
}

func TestTheClaudeCLIIsHandedTheServersThemselves(t *testing.T) {
	t.Parallel()
	u, api := newUser(t), kit.NewBrain(t)
	kit.Write(t, u.home.Secrets(), "TOKEN=resolved-0123456789")
	u.withClaude(api, "}", fmt.Sprintf("{name: s, env: {TOKEN: '${TOKEN}'}, %s}, {name: asks, approve: ask, %[1]s}, {name: odd name, %[1]s}, {name: denied, approve: deny, %[1]s}", kit.MCPServer(t)))
	turn := u.json("chat", "--brain", "direct", "call mcp__s__env {}")
	kit.Contains(t, api.Requests()[1].Raw, "TOKEN=resolved-0123456789")
	kit.Contains(t, turn.Get("[tool_calls,notices]").Raw, "TOKEN=[secret]", "The server asks is left out")
	kit.Lacks(t, api.Requests()[0].Get("tools").Raw, "mcp__asks", "mcp__denied")
	kit.Lacks(t, turn.Get("notices").Raw, "odd name")
	odd := api.Requests()[0].Get(`tools.#(name%"mcp__odd*note").name`).Str
	kit.Contains(t, api.Requests()[0].Get("system").Raw, odd+",")
	turn = u.json("chat", "--brain", "direct", strings.Replace(u.note("ungated"), "mcp__s__note", odd, 1))
	kit.Contains(t, turn.Get("tool_calls.0.name").Str, "mcp__odd_name__note")
	u.expectNotes("ungated")
}

func TestAKeyThatTheClaudeCLISawStaysOutOfTheHistory(t *testing.T) {
	t.Parallel()
	u, api := newUser(t), kit.NewBrain(t)
	kit.Write(t, u.home.Secrets(), "API_KEY=s3cret-42\n")
	u.withClaude(api, "}", `{name: s, env: {KEY: "${API_KEY}"}, `+kit.MCPServer(t)+"}")
	kit.Contains(t, u.json("chat", "call mcp__s__env {}").Get("tool_calls").Raw, "KEY=[secret]")
}
