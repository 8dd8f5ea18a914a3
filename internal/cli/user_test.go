package cli

import (
	"bufio"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/creack/pty"
	"github.com/google/go-cmp/cmp"

	"perch/internal/api"
	"perch/internal/home"
	"perch/internal/local"
	kit "perch/internal/testkit"
	"perch/internal/testkit/daemontest"
)

func TestMain(m *testing.M) { daemontest.Main(m) }

// user runs commands in this process, in a new home whose daemon is a stand-in.
type user struct {
	t    *testing.T
	home home.Home
	// daemon takes the routes that a test needs.
	daemon *http.ServeMux
	// piped is the stdin of each command.
	piped string
}

// newUserWithoutDaemon has no program on PATH, so that no browser or server can start.
func newUserWithoutDaemon(t *testing.T) *user {
	u := &user{t: t, home: kit.Home(t)}
	for name, value := range map[string]string{"PERCH_HOME": string(u.home), "PATH": "", "BROWSER": "", "XDG_CONFIG_HOME": "", "TERM": "dumb"} {
		t.Setenv(name, value)
	}
	return u
}

func newUser(t *testing.T) *user {
	u := newUserWithoutDaemon(t)
	u.daemon = daemontest.Start(t, u.home, api.Daemon{DashboardURL: "http://localhost:1", GatewayURL: "http://127.0.0.1:1/mcp", Model: local.StoppedStatus()})
	return u
}

// remoteBrain routes chat to a backend that no test reaches.
const remoteBrain = "llm: {routing: {chat: 'work:m'}, backends: {work: {http: 'http://127.0.0.1:1/v1'}}}\n"

func (u *user) file(content string) *os.File {
	file, err := os.OpenFile(kit.Write(u.t, filepath.Join(u.t.TempDir(), "stream"), content), os.O_RDWR, 0)
	kit.Must(u.t, err)
	u.t.Cleanup(func() { _ = file.Close() })
	return file
}

func (u *user) execute(c *console, args []string) int {
	root := newRoot(c)
	root.SetArgs(args)
	root.SetOut(c.stdout)
	return execute(u.t.Context(), c, root)
}

// run fails the test unless the command ends with the wanted exit code.
func (u *user) run(code int, args ...string) (stdout, stderr string) {
	u.t.Helper()
	c := newConsole(u.file(u.piped), u.file(""), u.file(""))
	got := u.execute(c, args)
	stdout, stderr = kit.Read(c.stdout.Name()), kit.Read(c.stderr.Name())
	if got != code {
		u.t.Fatalf("perch %s: want the exit code %d, got %d\n%s%s", strings.Join(args, " "), code, got, stdout, stderr)
	}
	return stdout, stderr
}

// out returns the stdout of a command that succeeds.
func (u *user) out(args ...string) string {
	u.t.Helper()
	stdout, _ := u.run(exitDone, args...)
	return stdout
}

// fails returns the message of a command that fails. That must be one line, with nothing on stdout.
func (u *user) fails(code int, args ...string) string {
	u.t.Helper()
	stdout, stderr := u.run(code, args...)
	if stdout != "" || !strings.HasPrefix(stderr, "perch: ") || strings.Count(stderr, "\n") != 1 {
		u.t.Errorf("perch %s printed %q, and the error %q", strings.Join(args, " "), stdout, stderr)
	}
	return stderr
}

// person sits at a terminal.
type person struct {
	t       *testing.T
	console *console
	keys    *os.File
	screen  *bufio.Reader
	// seen is all that await has read.
	seen strings.Builder
}

func (u *user) atTerminal() *person {
	keys, tty, err := pty.Open()
	kit.Must(u.t, err)
	hang := time.AfterFunc(time.Minute, func() { _ = tty.Close() })
	u.t.Cleanup(func() {
		hang.Stop()
		_, _ = keys.Close(), tty.Close()
	})
	return &person{t: u.t, console: newConsole(tty, tty, tty), keys: keys, screen: bufio.NewReader(keys)}
}

// await reads the screen until it shows text.
func (p *person) await(text string) {
	p.t.Helper()
	for from := p.seen.Len(); !strings.HasSuffix(p.seen.String()[from:], text); {
		b, err := p.screen.ReadByte()
		if err != nil {
			p.t.Fatalf("want %q after:\n%s", text, &p.seen)
		}
		p.seen.WriteByte(b)
	}
}

// answer waits for a prompt, and types a line.
func (p *person) answer(prompt, line string) {
	p.t.Helper()
	p.await(prompt)
	_, err := p.keys.WriteString(line + "\r")
	kit.Must(p.t, err)
}

// begin runs a command at the person's terminal. wait expects it to succeed.
func (u *user) begin(args ...string) (p *person, wait func()) {
	p = u.atTerminal()
	ended := make(chan int, 1)
	go func() { ended <- u.execute(p.console, args) }()
	return p, func() {
		u.t.Helper()
		if code := <-ended; code != exitDone {
			u.t.Errorf("the exit code is %d, after:\n%s", code, &p.seen)
		}
	}
}

func equal[T any](t *testing.T, want, got T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}
