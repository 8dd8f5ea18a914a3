package oauth_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"perch/internal/mcp/oauth"
	"perch/internal/secret"
	kit "perch/internal/testkit"
)

func signedIn(t *testing.T) (*kit.Provider, *session) {
	p := kit.NewProvider(t)
	s := newSession(t, p.Protected)
	kit.Must(t, s.login())
	return p, s
}

func TestARefreshComesBeforeExpiryAndOnceOnA401(t *testing.T) {
	p, s := signedIn(t)
	p.Extras = map[string]any{"expires_in": "3600", "refresh_token": nil, "scope": []string{"read"}}
	for i, prepare := range []func(){func() {}, func() { s.age(50 * time.Second) }, func() { p.DropAccess(false) }} {
		prepare()
		s.expectWorks()
		s.expectWorks()
		expect(t, "requests for tokens", len(p.Requests("/token")), 1+i)
	}
	p.Extras["access_token"] = "useless"
	p.DropAccess(false)
	s.expectNeedsLogin("whoami", "even a fresh token")
	expect(t, "requests for tokens", len(p.Requests("/token")), 4)
}

// Each manager opens the lock file for itself, so to the system they are as separate as processes.
func TestManyProcessesRefreshARotatingTokenOnce(t *testing.T) {
	p, s := signedIn(t)
	for round, expire := range []func(){func() { s.age(-time.Second) }, func() { p.DropAccess(false) }} {
		expire()
		var callers sync.WaitGroup
		for range 4 {
			process := s.restarted()
			for range 3 {
				callers.Go(func() {
					if _, err := process.call("whoami"); err != nil {
						t.Error(err)
					}
				})
			}
		}
		callers.Wait()
		expect(t, "requests for tokens", len(p.Requests("/token")), 2+round)
	}
}

func TestACallerThatLeavesLosesNoRotatedToken(t *testing.T) {
	p, s := signedIn(t)
	s.age(0)
	ctx, leave := context.WithCancel(t.Context())
	left := make(chan struct{})
	p.Handle("/token", func(w http.ResponseWriter, r *http.Request) {
		leave()
		<-left
		p.Answer(w, r)
	})
	_, err := s.Bearer(ctx, s.settings, 0)
	expect(t, "the caller's error", err, context.Canceled)
	close(left)
	s.Close()
	s.restarted().expectWorks()
	expect(t, "requests for tokens", len(p.Requests("/token")), 2)
}

func TestARotatingTokenIsNotSpentWhileNothingCanBeSaved(t *testing.T) {
	_, s := signedIn(t)
	s.age(0)
	// Beside a file with so long a name, not even root can make a temporary one.
	unwritable := filepath.Join(t.TempDir(), strings.Repeat("x", 255))
	kit.Must(t, os.Rename(s.file(), unwritable))
	kit.Must(t, os.Symlink(unwritable, s.file()))
	_, err := s.call("whoami")
	kit.Fails(t, err, "cannot write")
	kit.Must(t, os.Rename(unwritable, s.file()))
	s.expectWorks()
}

func TestAnOutageKeepsTheLogin(t *testing.T) {
	for _, outage := range []http.HandlerFunc{
		refuse(503, "down"), refuse(429, `{"error":"slow_down"}`), refuse(403, "<html>a firewall"), refuse(200, "<html>a captive portal"),
		func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) },
	} {
		p, s := signedIn(t)
		p.Handle("/token", outage)
		s.age(55 * time.Second)
		s.expectWorks()
		s.age(0)
		_, err := s.call("whoami")
		kit.Fails(t, err, "it is kept")
		p.Handle("/token", nil)
		s.expectWorks()
	}
}

func TestADeadGrantNeedsALoginAndIsNotTriedAgain(t *testing.T) {
	p, s := signedIn(t)
	p.DropAccess(true)
	s.expectNeedsLogin("whoami", "invalid_grant")
	s.restarted().expectNeedsLogin("whoami", "invalid_grant")
	_, err := s.Bearer(t.Context(), s.settings, 0)
	kit.Fails(t, err, "perch servers login demo")
	expect(t, "requests for tokens", len(p.Requests("/token")), 2)
	kit.Must(t, s.login())

	p.Handle("/token", refuse(401, `{"error":"invalid_client"}`))
	s.age(0)
	s.expectNeedsLogin("whoami", "invalid_client")
	p.Handle("/token", nil)
	p.Extras["refresh_token"] = nil
	kit.Must(t, s.login())
	expect(t, "registrations, after the provider forgot the first", len(p.Requests("/register")), 2)
	p.DropAccess(false)
	s.expectNeedsLogin("whoami", "without a refresh token")
}

func TestAStepUpAsksForBothScopes(t *testing.T) {
	p, s := signedIn(t)
	expect(t, "it is a step-up", s.expectNeedsLogin("write", `the scope "write"`), true)
	expect(t, "requests for tokens", len(p.Requests("/token")), 1)
	s.expectWorks()
	login, err := s.restarted().Begin(t.Context(), s.settings, s.callback)
	kit.Must(t, err)
	login.Cancel()
	kit.Contains(t, login.URL, "scope=read+write&")
	kit.Must(t, s.login())
	reply, err := s.call("write")
	kit.Must(t, err)
	kit.Contains(t, reply, "signed in with read write")
}

func TestTokensStayWithTheirServer(t *testing.T) {
	p, s := signedIn(t)
	var seen []string
	other := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { seen = append(seen, r.Header.Get("Authorization")) }))
	defer other.Close()
	response, err := (&http.Client{Transport: s.Transport(s.settings, http.DefaultTransport)}).Get(other.URL)
	kit.Must(t, err)
	kit.Must(t, response.Body.Close())
	moved := s.restarted()
	moved.settings.URL = other.URL
	_, err = moved.call("whoami")
	kit.Must(t, err)
	expect(t, "what another origin saw", strings.Join(seen, ","), ",")

	moved.settings.URL = p.URL + "?tenant=2"
	moved.expectNeedsLogin("whoami", "url has changed")
	moved.settings = s.settings
	moved.settings.Issuer = other.URL
	moved.expectNeedsLogin("whoami", "issuer has changed")
	s.expectWorks()
}

func TestBearer(t *testing.T) {
	p := kit.NewProvider(t)
	s := newSession(t, p.Protected)
	bearer := func(lasting time.Duration) string {
		token, err := s.Bearer(t.Context(), s.settings, lasting)
		kit.Must(t, err)
		return token
	}
	expect(t, "before a login", bearer(0), "")
	kit.Must(t, s.login())
	first := bearer(0)
	s.age(10 * time.Minute)
	expect(t, "for a short turn", bearer(time.Minute), first)
	if second := bearer(30 * time.Minute); second == first || !strings.Contains(kit.Read(s.file()), second) {
		t.Error("a long turn got no fresh and saved token")
	}
	expect(t, "redacted", secret.Redactor(s.Tokens(s.settings)).Text("bad token "+bearer(0)), "bad token [secret]")
}

func TestLogout(t *testing.T) {
	p, s := signedIn(t)
	copied := kit.Read(s.file())
	for _, want := range []oauth.LogoutResult{{WasSignedIn: true, Revoked: true}, {}} {
		got, err := s.Logout(t.Context(), s.settings)
		kit.Must(t, err)
		expect(t, "the logout", got, want)
		expect(t, "signed in", s.Status(s.settings).SignedIn, false)
	}
	kit.Write(t, s.file(), copied)
	s.expectNeedsLogin("whoami", "invalid_grant")

	kit.Must(t, s.login())
	p.Handle("/revoke", refuse(503, ""))
	got, err := s.Logout(t.Context(), s.settings)
	kit.Must(t, err)
	expect(t, "a logout during an outage", got, oauth.LogoutResult{WasSignedIn: true, Problem: "HTTP 503"})
	expect(t, "the file", kit.Read(s.file()), "")
}

func TestDamagedAndNewerFiles(t *testing.T) {
	_, s := signedIn(t)
	kit.Write(t, s.file(), `{"version":1,"url"`)
	s.expectNeedsLogin("whoami", "damaged")
	kit.Must(t, s.login())
	kit.Write(t, s.file(), `{"version":2}`)
	kit.Fails(t, s.login(), "newer perch")
	_, err := s.Logout(t.Context(), s.settings)
	kit.Fails(t, err, "newer perch")
	expect(t, "the file", kit.Read(s.file()), `{"version":2}`)
}

func TestEveryNameHasAFileOfItsOwnInTheFolder(t *testing.T) {
	_, s := signedIn(t)
	names := []string{"../up", "a/b", "a b", "a_b", "..", strings.Repeat("é", 300)}
	for _, s.settings.Server = range names {
		kit.Must(t, s.login())
	}
	files, err := os.ReadDir(filepath.Dir(s.file()))
	kit.Must(t, err)
	expect(t, "files", len(files), 1+len(names))
}
