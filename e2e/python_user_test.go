//go:build real

package e2e

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"maps"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/tidwall/gjson"

	"perch/internal/logfile"
	"perch/internal/proc"
	"perch/internal/repl/sockets"
	kit "perch/internal/testkit"
)

// newPythonUser has the environment with this major version of IPython active, and the system's programs.
func newPythonUser(t *testing.T, ipython string) *user {
	t.Helper()
	runtimeDir, err := os.MkdirTemp("", "run") // short enough for sockets
	kit.Must(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(runtimeDir) })
	u := newUser(t)
	u.env["XDG_RUNTIME_DIR"], u.env["VIRTUAL_ENV"] = runtimeDir, kit.Cached(t, "python-ipython"+ipython)
	u.env["PATH"] += ":/usr/bin:/bin"
	u.env["PROMPT_TOOLKIT_NO_CPR"], u.env["LANG"], u.env["OPENBLAS_NUM_THREADS"] = "1", "C.UTF-8", "1"
	u.env["MPLCONFIGDIR"] = filepath.Join(kit.CacheDir(), "matplotlib") // its list of fonts is slow to make
	return u
}

func eachIPython(t *testing.T, test func(*testing.T, *user)) {
	t.Parallel()
	for _, version := range []string{"8", "9"} {
		t.Run("IPython"+version, func(t *testing.T) {
			t.Parallel()
			test(t, newPythonUser(t, version))
		})
	}
}

func (u *user) defaultSocket() string {
	return filepath.Join(u.env["XDG_RUNTIME_DIR"], "perch", "mcp.sock")
}

// background is a command that runs until the test ends.
type background struct {
	cmd *exec.Cmd
	log logfile.Recent
}

func (u *user) inBackground(cmd *exec.Cmd) *background {
	u.t.Helper()
	b := &background{cmd: cmd}
	cmd.Stdout, cmd.Stderr = &b.log, &b.log
	kit.Must(u.t, cmd.Start())
	u.t.Cleanup(func() {
		if b.stop(); u.t.Failed() {
			u.t.Logf("%s:\n%s", cmd, b.text())
		}
	})
	return b
}

func (b *background) text() string { return strings.Join(b.log.Lines(), "\n") }

func (b *background) stop() {
	_ = b.cmd.Process.Signal(syscall.SIGTERM)
	_ = b.cmd.Wait()
}

// await waits for the session to say where it listens.
func (b *background) await(t *testing.T) *background {
	t.Helper()
	kit.Eventually(t, "the session listens", func() bool {
		return strings.Contains(b.text(), "Assistants reach") || strings.Contains(b.text(), "perch: ")
	})
	return b
}

// headless starts a session at the default socket.
func (u *user) headless(flags ...string) (*coder, *background) {
	u.t.Helper()
	b := u.inBackground(u.command(append([]string{"repl", "--headless"}, flags...)...)).await(u.t)
	return u.coder("tester"), b
}

// atPrompt starts a session in a terminal.
func (u *user) atPrompt() (*coder, *terminal) {
	u.t.Helper()
	term := u.inTerminal("repl")
	u.t.Cleanup(func() { _ = term.cmd.Process.Signal(syscall.SIGTERM); _ = term.cmd.Wait() })
	term.expect(newPrompt)
	return u.coder("tester"), term
}

// coder is an assistant that speaks HTTP to a session.
type coder struct {
	t      *testing.T
	client *http.Client
	tag    string
	lastID atomic.Int64
}

// coder introduces itself, unless it has no name.
func (u *user) coder(name string) *coder {
	u.t.Helper()
	c := &coder{t: u.t, client: sockets.Client(u.defaultSocket())}
	u.t.Cleanup(c.client.CloseIdleConnections)
	if name != "" {
		response, err := c.post(u.t.Context(), strings.Replace(initialize("2025-11-25"), `"name":"t"`, `"name":"`+name+`"`, 1))
		kit.Must(u.t, err)
		c.tag = response.Header.Get("Mcp-Session-Id")
		kit.Must(u.t, response.Body.Close())
	}
	return c
}

func (c *coder) post(ctx context.Context, body string) (*http.Response, error) {
	request, _ := http.NewRequestWithContext(ctx, http.MethodPost, "http://localhost/mcp", strings.NewReader(body))
	request.Header.Set("Accept", "application/json, text/event-stream")
	request.Header.Set("Mcp-Session-Id", c.tag)
	return c.client.Do(request)
}

// exchange returns the body of the reply, or why there is none.
func (c *coder) exchange(ctx context.Context, body string) string {
	response, err := c.post(ctx, body)
	if err != nil {
		return err.Error()
	}
	defer response.Body.Close()
	reply, _ := io.ReadAll(response.Body)
	return string(reply)
}

// outcome is a tool's result.
type outcome struct {
	text   string
	failed bool
	gjson.Result
}

func outcomeOf(reply string) outcome {
	result := gjson.Get(reply, "result")
	if !result.Exists() {
		return outcome{text: reply, failed: true}
	}
	return outcome{result.Get("content.0.text").Str, result.Get("isError").Bool(), result}
}

// begin calls a tool, and returns the call's id and a function that waits for its outcome.
func (c *coder) begin(ctx context.Context, tool, arguments string) (id int, wait func() outcome) {
	id = int(c.lastID.Add(1))
	replies := make(chan string, 1)
	go func() { replies <- c.exchange(ctx, toolCall(id, tool, arguments)) }()
	return id, func() outcome { return outcomeOf(<-replies) }
}

func (c *coder) call(tool, arguments string) outcome {
	_, wait := c.begin(c.t.Context(), tool, arguments)
	return wait()
}

func cellOf(code string) string { return kit.JSON(map[string]string{"code": code}) }

func (c *coder) start(code string) (id int, wait func() outcome) {
	return c.begin(c.t.Context(), "execute_python", cellOf(code))
}

// run expects success.
func (c *coder) run(code string) outcome {
	c.t.Helper()
	o := c.call("execute_python", cellOf(code))
	if o.failed {
		c.t.Fatalf("%s\nfailed:\n%s", code, o.text)
	}
	return o
}

func (c *coder) expect(code, want string) {
	c.t.Helper()
	if got := c.run(code).text; got != want {
		c.t.Errorf("%s\ngave %q, want %q", code, got, want)
	}
}

func (c *coder) expectError(code string, parts ...string) string {
	c.t.Helper()
	o := c.call("execute_python", cellOf(code))
	if kit.Contains(c.t, o.text, parts...); !o.failed {
		c.t.Errorf("%s\ndid not fail, and gave %q", code, o.text)
	}
	return o.text
}

func cancelOf(id int) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":%d}}`, id)
}

func (c *coder) cancel(id int) { c.exchange(c.t.Context(), cancelOf(id)) }

func (c *coder) awaitStatus(part string) {
	c.t.Helper()
	kit.Eventually(c.t, "check_python says "+part, func() bool { return strings.Contains(c.call("check_python", "{}").text, part) })
}

// awaitFile waits for a cell to say, by making this file, how far it has got.
func (u *user) awaitFile(name string) {
	u.t.Helper()
	kit.Eventually(u.t, "a cell makes "+name, func() bool { return os.Remove(u.path(name)) == nil })
}

// bridge is `perch bridge`, with a client's ends of its pipes.
type bridge struct {
	t   *testing.T
	cmd *exec.Cmd
	in  io.WriteCloser
	out *bufio.Reader
}

func (u *user) bridge(flags ...string) *bridge {
	u.t.Helper()
	b := &bridge{t: u.t, cmd: u.command(append([]string{"bridge"}, flags...)...)}
	b.in, _ = b.cmd.StdinPipe()
	out, _ := b.cmd.StdoutPipe()
	b.out = bufio.NewReader(out)
	kit.Must(u.t, b.cmd.Start())
	u.t.Cleanup(func() { _ = b.cmd.Process.Kill(); _ = b.cmd.Wait() })
	kit.Contains(u.t, b.ask(initialize("2025-06-18")), "perch-repl")
	return b
}

// ask sends lines, and returns the next that comes.
func (b *bridge) ask(lines ...string) string {
	b.t.Helper()
	b.send(lines...)
	line, err := b.out.ReadString('\n')
	kit.Must(b.t, err)
	return line
}

func (b *bridge) send(lines ...string) {
	for _, line := range lines {
		_, _ = io.WriteString(b.in, line+"\n")
	}
}

// reachPackages lets pip use this machine's settings.
func (u *user) reachPackages() {
	maps.Copy(u.env, proc.Inherit("PIP_*", "HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "SSL_*", "REQUESTS_CA_BUNDLE"))
	u.env["PIP_CACHE_DIR"], u.env["PIP_COMPILE"] = filepath.Join(kit.CacheDir(), "pip"), "0"
}
