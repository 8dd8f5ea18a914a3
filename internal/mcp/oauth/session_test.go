package oauth_test

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"perch/internal/home"
	"perch/internal/mcp/oauth"
	kit "perch/internal/testkit"
)

// session is one process's view of a home with one server.
type session struct {
	*oauth.Manager
	t        *testing.T
	home     home.Home
	settings oauth.Settings
	callback string
}

func newSession(t *testing.T, server *kit.Protected) *session {
	s := &session{t: t, home: home.Home(t.TempDir()), settings: oauth.Settings{Server: "demo", URL: server.URL}}
	s.Manager = oauth.NewManager(s.home)
	t.Cleanup(s.Close)
	dashboard := httptest.NewServer(s.Callbacks(http.NotFoundHandler()))
	t.Cleanup(dashboard.Close)
	address, _ := url.Parse(dashboard.URL)
	s.callback = oauth.CallbackURL(address)
	return s
}

// restarted is the same home in a new process.
func (s *session) restarted() *session {
	again := *s
	again.Manager = oauth.NewManager(s.home)
	return &again
}

func (s *session) login() error {
	s.t.Helper()
	login, err := s.Begin(s.t.Context(), s.settings, s.callback)
	if err != nil {
		return err
	}
	status, page := kit.Consent(s.t, login.URL)
	login.Cancel()
	if err = login.Wait(s.t.Context()); (err == nil) != (status == http.StatusOK) {
		s.t.Errorf("the login ended with %v, but the browser got %d: %s", err, status, page)
	}
	return err
}

func (s *session) call(tool string) (string, error) {
	body := fmt.Sprintf(`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":%q}}`, tool)
	request, _ := http.NewRequestWithContext(s.t.Context(), http.MethodPost, s.settings.URL, strings.NewReader(body))
	request.Header = http.Header{"Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"}}
	response, err := s.Transport(s.settings, http.DefaultTransport).RoundTrip(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	reply, err := io.ReadAll(response.Body)
	return string(reply), err
}

func (s *session) expectWorks() {
	s.t.Helper()
	reply, err := s.call("whoami")
	kit.Must(s.t, err)
	kit.Contains(s.t, reply, "signed in with")
}

func (s *session) expectNeedsLogin(tool string, parts ...string) (stepUp bool) {
	s.t.Helper()
	_, err := s.call(tool)
	needs, ok := errors.AsType[*oauth.NeedsLoginError](err)
	if !ok {
		s.t.Fatalf("got %v, want the need of a login", err)
	}
	kit.Contains(s.t, err.Error(), append(parts, "perch servers login demo")...)
	kit.Lacks(s.t, err.Error(), "s3cret")
	return needs.StepUp
}

func (s *session) file() string { return s.home.State("mcp-auth", "demo.json") }

// age makes the stored token an old one that has left to live.
func (s *session) age(left time.Duration) {
	text := kit.Read(s.file())
	kit.Write(s.t, s.file(), strings.NewReplacer(
		gjson.Get(text, "grant.issued_at").Raw, kit.JSON(time.Now().Add(-time.Hour)),
		gjson.Get(text, "grant.expires_at").Raw, kit.JSON(time.Now().Add(left)),
	).Replace(text))
}

func refuse(status int, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { http.Error(w, body, status) }
}

func expect[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}
