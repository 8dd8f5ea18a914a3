package e2e

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/creack/pty"
	"github.com/tidwall/gjson"

	"perch/internal/home"
	"perch/internal/httpx"
	"perch/internal/proc"
	kit "perch/internal/testkit"
)

// user is a person with an empty account: no programs on PATH, and no network.
type user struct {
	t       *testing.T
	dir     string
	home    home.Home
	program string
	env     proc.Env
	hub     *kit.Hub
}

func newUser(t *testing.T) *user {
	t.Helper()
	dir := t.TempDir()
	u := &user{t: t, dir: dir, home: home.Home(filepath.Join(dir, "perch")), program: kit.Program(t, "perch/cmd/perch")}
	u.env = proc.Env{
		"HOME": dir, "PERCH_HOME": string(u.home), "PATH": u.path("bin"), "TERM": "xterm",
		"HF_ENDPOINT": "http://127.0.0.1:1", "PERCH_LLAMA_RELEASES": "http://127.0.0.1:1",
		"BROWSER": kit.Script(t, u.path("bin"), "browser", `echo "$1" >> "$HOME/opened"`),
		"GORACE":  "atexit_sleep_ms=0 log_path=" + u.path("race"),
	}
	t.Cleanup(func() {
		u.run("down")
		u.expectNoProcess()
		if races, _ := filepath.Glob(u.path("race.*")); len(races) > 0 {
			t.Error(kit.Read(races[0]))
		}
	})
	return u
}

// newUserWithHub also has a stand-in engine on PATH, and a hub with the model o/r.
func newUserWithHub(t *testing.T, engineSettings ...string) *user {
	t.Helper()
	u := newUser(t)
	u.hub = kit.NewHub(t)
	u.env["HF_ENDPOINT"] = u.hub.URL
	u.hub.Add("o/r/r-Q4_K_M.gguf", weights)
	u.setEngine(engineSettings...)
	return u
}

var weights = kit.Weights("llama", 3<<20)

func (u *user) setEngine(settings ...string) {
	kit.Script(u.t, u.path("bin"), "llama-server", kit.EngineScript(u.t, append(settings, "GORACE=atexit_sleep_ms=0")...))
}

func (u *user) path(elem ...string) string { return filepath.Join(u.dir, filepath.Join(elem...)) }

func (u *user) configure(text string) { kit.Write(u.t, u.home.Config(), text) }

func (u *user) command(args ...string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(context.Background(), 15*time.Minute)
	u.t.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, u.program, args...)
	cmd.Env, cmd.Dir = u.env.List(), u.dir
	return cmd
}

type result struct {
	code     int
	out, err string
}

func finish(cmd *exec.Cmd) result {
	var out, errOut bytes.Buffer
	cmd.Stdout, cmd.Stderr = &out, &errOut
	if err := cmd.Run(); cmd.ProcessState == nil {
		return result{-1, "", err.Error()}
	}
	return result{cmd.ProcessState.ExitCode(), out.String(), errOut.String()}
}

func (u *user) try(args ...string) result { return finish(u.command(args...)) }

// run expects success.
func (u *user) run(args ...string) result {
	u.t.Helper()
	r := u.try(args...)
	if r.code != 0 {
		u.t.Fatalf("perch %s: exit code %d\n%s%s", strings.Join(args, " "), r.code, r.out, r.err)
	}
	return r
}

func (u *user) json(args ...string) gjson.Result {
	u.t.Helper()
	out := u.run(append(args, "--json")...).out
	if !gjson.Valid(out) {
		u.t.Fatalf("perch %s printed no JSON: %s", strings.Join(args, " "), out)
	}
	return gjson.Parse(out)
}

func (u *user) status(path string) string {
	u.t.Helper()
	return u.json("status").Get(path).String()
}

// expectFailure checks the exit code, and that the last line alone is the error and says every part.
func (u *user) expectFailure(r result, code int, parts ...string) {
	u.t.Helper()
	_, message, found := strings.Cut("\n"+r.err, "\nperch: ")
	if r.code != code || !found || strings.Count(message, "\n") != 1 || r.out != "" {
		u.t.Errorf("want exit code %d and one line of error, got %d\nstdout: %s\nstderr: %s", code, r.code, r.out, r.err)
	}
	kit.Contains(u.t, message, parts...)
}

func (u *user) expectNoProcess() {
	u.t.Helper()
	kit.Eventually(u.t, "no process is left", func() bool { return len(kit.Processes(u.dir)) == 0 })
}

// pid finds the one process of this user's whose command line holds part.
func (u *user) pid(part string) (found int) {
	u.t.Helper()
	all := kit.Processes(u.dir)
	for pid, command := range all {
		if strings.Contains(command, part) && found != 0 {
			u.t.Fatalf("several processes are %q: %v", part, all)
		} else if strings.Contains(command, part) {
			found = pid
		}
	}
	if found == 0 {
		u.t.Fatalf("no process is %q: %v", part, all)
	}
	return found
}

func (u *user) kill(pid int) {
	u.t.Helper()
	process, err := os.FindProcess(pid)
	kit.Must(u.t, err)
	kit.Must(u.t, process.Kill())
}

// askFront sends a prompt to the model's OpenAI API, as another program would.
func (u *user) askFront(prompt string, header ...string) (status int, body string) {
	u.t.Helper()
	return send(u.t, http.DefaultClient, "POST", u.status("server.urls.openai_base_url")+"/chat/completions",
		fmt.Sprintf(`{"max_tokens":20,"messages":[{"role":"user","content":%q}]}`, prompt), header...)
}

func send(t *testing.T, client *http.Client, method, url, body string, header ...string) (status int, reply string) {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), method, url, strings.NewReader(body))
	kit.Must(t, err)
	for i := 0; i < len(header); i += 2 {
		if request.Header.Set(header[i], header[i+1]); header[i] == "Host" {
			request.Host = header[i+1]
		}
	}
	response, err := client.Do(request)
	kit.Must(t, err)
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	kit.Must(t, err)
	return response.StatusCode, string(data)
}

// takePort keeps a port taken for the rest of the test.
func takePort(t *testing.T) int {
	t.Helper()
	listener, err := httpx.Listen(httpx.Loopback, 0)
	kit.Must(t, err)
	server := httpx.Serve(listener, http.HandlerFunc(func(http.ResponseWriter, *http.Request) {})) // healthy, and not perch
	t.Cleanup(func() { _ = server.Close() })
	return httpx.Port(listener)
}

// terminal is a command in a pseudo-terminal.
type terminal struct {
	t    *testing.T
	cmd  *exec.Cmd
	keys *os.File
	seen int

	mu     sync.Mutex
	screen []byte
}

func (term *terminal) Write(p []byte) (int, error) {
	term.mu.Lock()
	defer term.mu.Unlock()
	term.screen = append(term.screen, p...)
	return len(p), nil
}

func (u *user) inTerminal(args ...string) *terminal {
	u.t.Helper()
	term := &terminal{t: u.t, cmd: u.command(args...)}
	var err error
	term.keys, err = pty.StartWithSize(term.cmd, &pty.Winsize{Rows: 40, Cols: 120})
	kit.Must(u.t, err)
	go func() { _, _ = io.Copy(term, term.keys) }()
	u.t.Cleanup(func() {
		if _ = term.keys.Close(); u.t.Failed() {
			text := term.text()
			u.t.Logf("the terminal:\n%s", text[max(0, len(text)-16<<10):])
		}
	})
	return term
}

// text is all that the terminal has shown, without blank lines and indentation.
func (term *terminal) text() string {
	term.mu.Lock()
	defer term.mu.Unlock()
	var lines []string
	for line := range strings.Lines(string(term.screen)) {
		if line = strings.TrimSpace(line); line != "" {
			lines = append(lines, line)
		}
	}
	return strings.Join(lines, "\n")
}

// expect waits for text after what was last expected, and then types keys.
func (term *terminal) expect(text string, keys ...string) {
	term.t.Helper()
	kit.Eventually(term.t, "the terminal shows "+text, func() bool {
		i := strings.Index(term.text()[term.seen:], text)
		if i >= 0 {
			term.seen += i + len(text)
		}
		return i >= 0
	})
	_, _ = term.keys.WriteString(strings.Join(keys, ""))
}

func (term *terminal) expectExit(code int) {
	term.t.Helper()
	if _ = term.cmd.Wait(); term.cmd.ProcessState.ExitCode() != code {
		term.t.Errorf("got %v, want exit code %d", term.cmd.ProcessState, code)
	}
}
