package e2e

import (
	"bufio"
	"bytes"
	"io"
	"io/fs"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	kit "perch/internal/testkit"
)

// signIn runs `perch servers login --no-browser`, and has visit open the page that it prints.
func (u *user) signIn(server string, visit func(page string)) result {
	u.t.Helper()
	cmd := u.command("servers", "login", server, "--no-browser")
	var errOut bytes.Buffer
	cmd.Stderr = &errOut
	pipe, err := cmd.StdoutPipe()
	kit.Must(u.t, err)
	kit.Must(u.t, cmd.Start())
	out := bufio.NewReader(pipe)
	if page, err := out.ReadString('\n'); err == nil {
		visit(strings.TrimSpace(page))
	}
	rest, _ := io.ReadAll(out)
	_ = cmd.Wait()
	return result{cmd.ProcessState.ExitCode(), string(rest), errOut.String()}
}

// agree is a visit that ends signed in.
func (u *user) agree(page string) {
	u.t.Helper()
	_, landing := kit.Consent(u.t, page)
	kit.Contains(u.t, landing, "Signed in to")
}

func (u *user) loginFile(server string) string { return u.home.State("mcp-auth", server+".json") }

// expectKept checks that secrets are in no file but those that are for them, and in no process's arguments.
func (u *user) expectKept(secrets ...string) {
	u.t.Helper()
	kit.Must(u.t, filepath.WalkDir(string(u.home), func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return nil // a temporary file may be gone by now
		}
		if path == u.home.Secrets() || filepath.Dir(path) == u.home.State("mcp-auth") {
			if info, err := entry.Info(); err == nil && info.Mode().Perm() != 0o600 {
				u.t.Errorf("%s has the mode %v", path, info.Mode())
			}
			return nil
		}
		for _, secret := range secrets {
			if strings.Contains(kit.Read(path), secret) {
				u.t.Errorf("%s holds the secret %q", path, secret)
			}
		}
		return nil
	}))
	kit.Lacks(u.t, kit.JSON(kit.Processes(u.dir))+u.json("status").Raw+u.json("servers", "list").Raw, secrets...)
}

// liveThroughALogin takes one server from its first login to its logout. revoke ends its access tokens, or its grants too.
func liveThroughALogin(t *testing.T, address string, revoke func(grants bool)) {
	u, brain := newUser(t), kit.NewBrain(t)
	u.configure(brain.Config())
	var said strings.Builder
	var tokens []string
	run := func(args ...string) result {
		t.Helper()
		r := u.try(args...)
		said.WriteString(r.out + r.err)
		for _, token := range gjson.Get(kit.Read(u.loginFile("tracker")), "grant.[access_token,refresh_token]").Array() {
			tokens = append(tokens, token.Str)
		}
		return r
	}
	const whoami = "call mcp__tracker__whoami {}"

	run("servers", "add", "tracker", address)
	kit.Contains(t, run("servers", "list").out, "needs login", "perch servers login tracker")
	signedIn := u.signIn("tracker", func(page string) {
		kit.Contains(t, page, "redirect_uri="+url.QueryEscape(u.status("dashboard.url")+"/oauth/callback"), "code_challenge_method=S256")
		u.agree(page)
	})
	kit.Contains(t, signedIn.out, "tracker: ready, 2 tools, signed in")
	kit.Contains(t, run("chat", whoami).out, "signed in with read")

	run("down")
	kit.Contains(t, run("chat", whoami).out, "signed in with read")
	before := tokens[len(tokens)-1]
	revoke(false)
	if kit.Contains(t, run("chat", whoami).out, "signed in with read"); tokens[len(tokens)-1] == before {
		t.Error("the refresh token was not rotated")
	}

	u.expectFailure(run("tools", "call", "mcp__tracker__write"), 1, `the scope "write"`, "perch servers login tracker")
	kit.Contains(t, run("servers", "list").out, "ready", `some need the scope "write"`)
	kit.Lacks(t, u.signIn("tracker", u.agree).out, "scope")
	kit.Contains(t, run("tools", "call", "mcp__tracker__write").out, "read write")

	revoke(true)
	kit.Contains(t, run("chat", whoami).out, "its login has ended", "perch servers login tracker")
	kit.Contains(t, run("servers", "list").out, "needs login: its login has ended")
	if r := run("chat", "hello"); r.out != "hello\n" || !strings.Contains(r.err, "tracker is left out") {
		t.Errorf("a turn without the server gave %+v", r)
	}

	u.signIn("tracker", u.agree)
	kit.Contains(t, run("chat", whoami).out, "signed in with read write")
	u.expectKept(tokens...)
	kit.Contains(t, run("servers", "logout", "tracker").out, "revoked")
	kit.Contains(t, run("servers", "list").out, "needs login")
	if _, err := os.Stat(u.loginFile("tracker")); err == nil {
		t.Error("the logout left the file")
	}
	kit.Lacks(t, said.String()+kit.JSON(brain.Requests()), tokens...)
}

func TestALoginFromFirstToLast(t *testing.T) {
	t.Parallel()
	provider := kit.NewProvider(t)
	liveThroughALogin(t, provider.URL, provider.DropAccess)
}

// rotation makes a provider forgive one thing: that its answer to a refresh was lost, and is asked
// for again. Once a call has succeeded with those tokens, the older one ends the login.
type rotation struct {
	*kit.Provider
	// asked gets the time of a refresh, if it has room.
	asked chan time.Time

	mu             sync.Mutex
	unacknowledged map[string]string // answers, by the refresh token that earned them
}

func (p *rotation) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	p.mu.Lock()
	defer p.mu.Unlock()
	select {
	case p.asked <- time.Now():
	default:
	}
	spent := r.Form.Get("refresh_token")
	if _, again := p.unacknowledged[spent]; !again {
		answer := httptest.NewRecorder()
		p.Answer(answer, r)
		p.unacknowledged[spent] = answer.Body.String()
	}
	_, _ = io.WriteString(w, p.unacknowledged[spent])
}

func (p *rotation) acknowledge() {
	p.mu.Lock()
	defer p.mu.Unlock()
	clear(p.unacknowledged)
}

// expire has the next call refresh its token.
func (p *rotation) expire() {
	select {
	case <-p.asked:
	default:
	}
	p.DropAccess(false)
}

func TestAcknowledgedTokensSurviveKillsDuringRefreshes(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	p := &rotation{Provider: kit.NewProvider(t), asked: make(chan time.Time, 1), unacknowledged: map[string]string{}}
	call := func() result {
		r := u.try("tools", "call", "mcp__tracker__whoami")
		if r.code == 0 {
			p.acknowledge()
		}
		return r
	}
	expectSignedIn := func() {
		t.Helper()
		if r := call(); !strings.Contains(r.out, "signed in with read") {
			t.Fatalf("the login is lost: %+v", r)
		}
	}
	killDaemon := func(pid int) {
		u.kill(pid)
		kit.Eventually(t, "the daemon is gone", func() bool { return kit.Processes(u.dir)[pid] == "" })
	}
	const daemon = "serve --background"

	u.run("servers", "add", "tracker", p.URL)
	kit.Contains(t, u.signIn("tracker", u.agree).out, "signed in")
	killDaemon(u.pid(daemon))
	expectSignedIn()

	p.Handle("/token", p.ServeHTTP)
	random := rand.New(rand.NewPCG(8, 8))
	for range 10 {
		// A moment between a refresh and its call's end, or a little later, however fast the machine is.
		p.expire()
		expectSignedIn()
		moment := time.Duration(1.2 * random.Float64() * float64(time.Since(<-p.asked)))

		pid := u.pid(daemon)
		p.expire()
		var calling sync.WaitGroup
		calling.Go(func() { call() })
		select {
		case began := <-p.asked:
			time.Sleep(time.Until(began.Add(moment)))
		case <-time.After(time.Minute):
			t.Fatal("the token was not refreshed")
		}
		killDaemon(pid)
		calling.Wait()
		expectSignedIn()
	}
	u.expectKept("s3cret")
}

func TestALoginThatCannotSucceedSaysWhy(t *testing.T) {
	t.Parallel()
	u, provider := newUser(t), kit.NewProvider(t)
	provider.Callback = func(query url.Values) { query.Set("error", "access_denied") }
	u.run("servers", "add", "web", provider.URL)
	u.run("servers", "add", "keyed", provider.URL, "--header", "authorization: Bearer s3cret-key")
	u.run("servers", "add", "astray", provider.Origin+"/s3cret0123456789abcdefgh/mcp", "--issuer", provider.Origin+"/other")
	u.run("servers", "add", "program", "--disabled", "program")

	u.expectFailure(u.signIn("web", func(page string) { kit.Consent(t, page) }), 1, "cannot sign in to web", "access_denied")
	u.expectFailure(u.try("servers", "login", "keyed"), 1, `its own "Authorization" header`)
	u.expectFailure(u.try("servers", "login", "program"), 1, "it is disabled")
	u.expectFailure(u.try("servers", "login", "nobody"), 1, "there is no server")
	astray := u.try("servers", "login", "astray")
	u.expectFailure(astray, 1, "tried", "[secret]")
	kit.Lacks(t, astray.err, "s3cret")
	u.expectKept("s3cret")
}

func TestABrowserOnAnotherMachineSignsInByPasting(t *testing.T) {
	t.Parallel()
	u, provider := newUser(t), kit.NewProvider(t)
	u.run("servers", "add", "web", provider.URL)
	term := u.inTerminal("servers", "login", "web", "--no-browser")
	term.expect("paste the address", "nonsense\n")
	_, page, _ := strings.Cut(term.text(), provider.Origin)
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, provider.Origin+strings.Fields(page)[0], nil)
	kit.Must(t, err)
	response, err := http.DefaultTransport.RoundTrip(request)
	kit.Must(t, err)
	defer response.Body.Close()
	term.expect("that is not the address", response.Header.Get("Location")+"\n")
	term.expect("web: ready")
	term.expectExit(0)

	kit.Contains(t, u.run("servers", "remove", "web").out, "with its login")
	if len(provider.Requests("/revoke")) == 0 || kit.Read(u.loginFile("web")) != "" {
		t.Error("the login outlived its server")
	}
}
