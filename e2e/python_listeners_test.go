//go:build real

package e2e

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"perch/internal/httpx"
	"perch/internal/mcp/wire"
	kit "perch/internal/testkit"
)

func TestWrongUsesOfTheREPL(t *testing.T) {
	t.Parallel()
	u := newPythonUser(t, "9")
	hash := strings.Repeat("ab", 32)
	for flags, message := range map[string]string{
		"--mcp-port 9966":                      "--mcp-token-hash",
		"--mcp-port 0":                         "from 1 to 65535",
		"--mcp-port 9966 --mcp-socket":         "exclude each other",
		"--mcp-socket a.sock --no-mcp":         "exclude each other",
		"--mcp-port 9966 --mcp-token-hash abc": "64 hexadecimal digits",
		"--mcp-port 9966 --mcp-token-hash=":    "64 hexadecimal digits",
		"--mcp-token-hash " + hash:             "is for --mcp-port",
		"--no-mcp":                             "nobody could reach",
		"--load *.none":                        "no file matches",
		"--guides nowhere":                     "needs a folder",
		"script.py":                            "--load",
		fmt.Sprintf("--mcp-port 9966 --mcp-token-hash %x", sha256.Sum256(nil)): "empty token",
	} {
		u.expectFailure(u.try(strings.Fields("repl --headless "+flags)...), 2, message)
	}
	kit.Write(t, u.path("notes"), "kept")
	for flags, message := range map[string]string{
		"--python nothing":                         "nothing is not on PATH",
		"--python /bin/true":                       "Python exited",
		"--package nothing":                        "cannot import the package nothing",
		"--mcp-socket notes":                       "no socket is in the way",
		"--mcp-socket " + strings.Repeat("x", 120): "choose a shorter one",
		fmt.Sprint("--mcp-bypass-token-hash-check --mcp-port ", takePort(t)): "is taken",
	} {
		u.expectFailure(u.try(strings.Fields("repl --headless "+flags)...), 1, message)
	}
	kit.Contains(t, kit.Read(u.path("notes")), "kept")
}

func TestThePortWantsItsToken(t *testing.T) {
	t.Parallel()
	u := newPythonUser(t, "9")
	open := func(flags ...string) string {
		port, err := httpx.FreePort()
		kit.Must(t, err)
		u.inBackground(u.command(append([]string{"repl", "--headless", "--mcp-port", fmt.Sprint(port)}, flags...)...)).await(t)
		return fmt.Sprintf("http://127.0.0.1:%d", port)
	}
	guarded, bypassed := open("--mcp-token-hash", fmt.Sprintf("%X", sha256.Sum256([]byte("secret")))), open("--mcp-bypass-token-hash-check")
	call := toolCall(1, "execute_python", cellOf("6*7"))
	for _, test := range []struct {
		url    string
		header []string
		status int
	}{
		{guarded + "/mcp", []string{"Authorization", "Bearer secret"}, 200},
		{guarded + "/mcp", nil, 401},
		{guarded + "/mcp", []string{"Authorization", "Bearer other"}, 401},
		{guarded + "/mcp", []string{"Authorization", fmt.Sprintf("Bearer %x", sha256.Sum256([]byte("secret")))}, 401},
		{guarded + "/session/run", []string{"Authorization", "Bearer secret"}, 404},
		{bypassed + "/mcp", nil, 200},
		{bypassed + "/mcp", []string{"Host", "evil.example"}, 403},
		{bypassed + "/mcp", []string{"Origin", "https://evil.example"}, 403},
		{bypassed + "/mcp", []string{"Mcp-Protocol-Version", "1999-01-01"}, 400},
	} {
		status, reply := send(t, http.DefaultClient, "POST", test.url, call, test.header...)
		if status != test.status || (outcomeOf(reply).text == "42") != (status == 200) {
			t.Errorf("%s with %q: got %d %s", test.url, test.header, status, reply)
		}
	}
	if _, err := os.Lstat(u.defaultSocket()); err == nil {
		t.Error("a session with a port has the default socket too")
	}
	kit.Eventually(t, "the daemon, which has no token, finds a session", func() bool {
		return u.try("tools", "call", "python__execute_python", cellOf("6*7")).out == "42\n"
	})

	inspector := kit.NpmProgram(t, "mcp-inspector", "--cli", guarded+"/mcp", "--transport", "http", "--header", "Authorization: Bearer secret",
		"--method", "tools/call", "--tool-name", "execute_python", "--tool-arg", "code=print('from the ' + 'Inspector')")
	kit.Contains(t, finish(inspector).out, "from the Inspector")
	script, _ := filepath.Abs("python_client.py")
	client := exec.Command(u.env["VIRTUAL_ENV"]+"/bin/python", script, bypassed+"/mcp", u.program)
	client.Env = u.env.List()
	u.headless()
	if r := finish(client); r.code != 0 {
		t.Errorf("%s%s", r.out, r.err)
	}
}

func TestTheBridgeOutlivesSessions(t *testing.T) {
	t.Parallel()
	u := newPythonUser(t, "9")
	kit.Contains(t, u.run("bridge", "--help").out, u.defaultSocket(), "claude mcp add", "Windsurf", "VS Code", "Cursor", u.program)
	b := u.bridge()
	kit.Contains(t, b.ask(`{"jsonrpc":"2.0","id":1,"method":"tools/list"}`), "execute_python", "check_python", "interrupt_python", "read_docs")
	for range 2 {
		kit.Contains(t, b.ask(toolCall(2, "execute_python", cellOf("1"))), "no Python session is running", "`perch repl`", `"isError":true`)
		_, repl := u.headless()
		lines := []string{toolCall(3, "execute_python", cellOf("order = []"))}
		for n := range 20 {
			lines = append(lines, toolCall(4+n, "execute_python", cellOf(fmt.Sprintf("order.append(%d)", n))))
		}
		b.send(lines...)
		for range lines {
			kit.Contains(t, b.ask(), `"isError":false`)
		}
		kit.Contains(t, b.ask(toolCall(2, "execute_python", cellOf("order == list(range(20))"))), "True")
		repl.stop()
	}

	u.headless()
	piped := u.command("bridge")
	piped.Stdin = strings.NewReader(initialize("2024-11-05") + "\n" + toolCall(1, "execute_python", cellOf("import time; time.sleep(0.1); 6*7")))
	kit.Contains(t, finish(piped).out, `"protocolVersion":"2024-11-05"`, `"42"`)
	for _, revision := range wire.Revisions {
		client := mcp.NewClient(&mcp.Implementation{Name: "sdk"}, nil)
		session, err := client.Connect(t.Context(), &mcp.CommandTransport{Command: u.command("bridge")}, &mcp.ClientSessionOptions{ProtocolVersion: revision})
		kit.Must(t, err)
		result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: "execute_python", Arguments: map[string]string{"code": "1+1"}})
		kit.Must(t, err)
		guide, err := session.ReadResource(t.Context(), &mcp.ReadResourceParams{URI: "perch://guide/session"})
		kit.Must(t, err)
		kit.Contains(t, kit.JSON([]any{session.InitializeResult().ProtocolVersion, result, guide}), revision, `"text":"2"`, "# The live session")
		kit.Must(t, session.Close())
	}
	inspector := kit.NpmProgram(t, "mcp-inspector", "--cli", u.program, "bridge", "-e", "XDG_RUNTIME_DIR="+u.env["XDG_RUNTIME_DIR"], "--method", "resources/read", "--uri", "perch://function/time.sleep")
	kit.Contains(t, finish(inspector).out, "Delay execution")
}

func TestAPythonWithoutIPythonIsLentOne(t *testing.T) {
	t.Parallel()
	u := newPythonUser(t, "9")
	u.reachPackages()
	u.env["VIRTUAL_ENV"] = u.path("bare")
	kit.Must(t, exec.Command(kit.Cached(t, "python", "bin", "python"), "-m", "venv", "--without-pip", "--system-site-packages", u.path("bare")).Run())
	for _, fetches := range []bool{true, false} {
		c, repl := u.headless()
		kit.Contains(t, c.run("import sys, IPython; sys.prefix, IPython.__file__").text, u.path("bare"), u.home.Runtime("python"))
		if repl.stop(); strings.Contains(repl.text(), "fetches one") != fetches {
			t.Errorf("it said: %s", repl.text())
		}
	}
	if installed, _ := filepath.Glob(u.path("bare/lib/*/site-packages/*")); len(installed) > 0 {
		t.Errorf("the user's environment got %v", installed)
	}
}
