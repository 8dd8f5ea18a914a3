package e2e

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	kit "perch/internal/testkit"
)

// editor connects the official SDK's client to `perch gateway`. changed gets a value when the tools do.
func (u *user) editor(revision string, flags ...string) (call func(tool string) string, changed <-chan struct{}) {
	u.t.Helper()
	changes := make(chan struct{}, 100)
	client := mcp.NewClient(&mcp.Implementation{Name: "editor"}, &mcp.ClientOptions{
		ToolListChangedHandler: func(context.Context, *mcp.ToolListChangedRequest) { changes <- struct{}{} },
	})
	session, err := client.Connect(u.t.Context(), &mcp.CommandTransport{Command: u.command(append([]string{"gateway"}, flags...)...)}, &mcp.ClientSessionOptions{ProtocolVersion: revision})
	kit.Must(u.t, err)
	u.t.Cleanup(func() { _ = session.Close() })
	return func(tool string) string {
		result, err := session.CallTool(u.t.Context(), &mcp.CallToolParams{Name: tool})
		return fmt.Sprint(kit.JSON(result), err)
	}, changes
}

func TestTheGatewayWarnsOfASettingOnce(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.configure("dashbord: {}")
	if said := u.run("gateway").err; strings.Count(said, "dashbord") != 1 {
		t.Errorf("got %q", said)
	}
}

func TestEditorsShareServersAcrossEditsAndRestarts(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.configure("mcp: {servers: [{name: s, " + kit.MCPServer(t, u.dir) + "}]}")
	old, oldChanged := u.editor("2025-06-18")
	modern, modernChanged := u.editor("2026-07-28", "--server", "s")
	for _, answer := range []string{old("s__args"), modern("args")} {
		kit.Contains(t, answer, fmt.Sprint(u.pid("standin mcp"), " "))
	}

	u.configure("mcp: {servers: [{name: s, approve: deny, " + kit.MCPServer(t, u.dir) + "}, {name: t, " + kit.MCPServer(t) + "}]}")
	<-oldChanged
	<-modernChanged
	kit.Contains(t, modern("echo"), "denies")

	u.run("down")
	if url := u.status("gateway.url"); url != "" {
		t.Errorf("an idle editor has brought the daemon back at %s", url)
	}
	kit.Contains(t, old("t__echo"), `"echo `)
	kit.Contains(t, modern("echo"), "denies")
}

func TestTheGatewayOnStdioAnswersAllThatWasPiped(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.configure("mcp: {servers: [{name: s, " + kit.MCPServer(t) + "}]}")
	cmd := u.command("gateway", "--search")
	cmd.Stdin = strings.NewReader(strings.Join([]string{
		initialize("2024-11-05"), "{nope", toolCall(1, "search_tools", `{"query":"echo"}`), toolCall(2, "call_tool", `{"name":"s__echo","arguments":{"n":9007199254740993}}`),
	}, "\n"))
	kit.Contains(t, finish(cmd).out, `"protocolVersion":"2024-11-05"`, "-32700", `\"name\":\"s__echo\"`, `echo {\"n\":9007199254740993}`)

	u.expectFailure(u.try("gateway", "--server", "t"), 1, `the nearest is "s"`)
	u.expectFailure(u.try("gateway", "--server", "s", "--search"), 2, "exclude each other")
}

func TestACallThatIsCancelledOnStdioGetsNoAnswer(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.configure("mcp: {servers: [{name: s, " + kit.MCPServer(t) + "}]}")
	cmd := u.command("gateway")
	stdin, err := cmd.StdinPipe()
	kit.Must(t, err)
	ended := make(chan result, 1)
	go func() { ended <- finish(cmd) }()
	_, _ = fmt.Fprintf(stdin, "%s\n%s\n", initialize("2025-11-25"), toolCall(1, "s__hang", kit.JSON(map[string]string{"file": u.path("ran")})))
	kit.Eventually(t, "the call runs", func() bool { return kit.Read(u.path("ran")) != "" })
	_, _ = fmt.Fprintln(stdin, `{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":1}}`)
	kit.Must(t, stdin.Close())
	kit.Lacks(t, (<-ended).out, `"id":1`)
}

func TestTheGatewayOverHTTPNeedsItsTokenAndIsNeverHosted(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	token := strings.TrimSpace(u.run("gateway", "token").out)
	url := u.status("gateway.url")
	for bearer, want := range map[string]int{token: 200, token + "x": 401, "": 401} {
		if status, body := send(t, http.DefaultClient, "POST", url, initialize("2025-11-25"), "Authorization", "Bearer "+bearer); status != want {
			t.Errorf("got %d, want %d: %s", status, want, body)
		}
	}
	kit.Lacks(t, u.run("status", "--json").out+kit.Read(u.home.Log("daemon")), token)
	if info, err := os.Stat(u.home.State("gateway.json")); err != nil || info.Mode() != 0o600 {
		t.Errorf("the token's file is %v (%v)", info, err)
	}

	detour := kit.Script(t, u.path("bin"), "detour", fmt.Sprintf("PERCH_HOME=%q exec %q gateway", u.home, u.program))
	u.configure(fmt.Sprintf("mcp: {servers: [{name: a, url: %q}, {name: b, command: %q, args: [gateway]}, {name: c, command: %q}]}", url, u.program, detour))
	kit.Eventually(t, "all three are refused", func() bool { return strings.Count(u.run("servers", "list").out, "perch's own gateway") == 3 })
}
