package gateway

import (
	"context"
	"crypto/rand"
	"errors"
	"io/fs"
	"net/http"
	"strings"

	"perch/internal/httpx"
	"perch/internal/statefile"
	"perch/internal/tool"
)

// access is what a credential allows.
type access struct {
	// lifetime ends its requests too.
	lifetime context.Context
	// callerOf is set for a grant, whose calls are those of a turn.
	callerOf func(tool string) tool.Caller
}

type tokenFile struct {
	Token string `json:"token"`
}

const tokenVersion = 1

func (g *Gateway) tokenPath() string { return g.home.State("gateway.json") }

// loadToken does without a file that is missing or damaged, which the next token replaces.
func (g *Gateway) loadToken() error {
	var kept tokenFile
	err := statefile.Load(g.tokenPath(), tokenVersion, &kept)
	if _, newer := errors.AsType[*statefile.NewerError](err); newer || errors.Is(err, fs.ErrPermission) {
		return err
	}
	if kept.Token != "" {
		g.token.Store(&kept.Token)
	}
	return nil
}

// Token returns the Bearer token, which is made on the first need, or anew if rotate is set.
func (g *Gateway) Token(rotate bool) (string, error) {
	g.minting.Lock()
	defer g.minting.Unlock()
	if token := g.token.Load(); token != nil && !rotate {
		return *token, nil
	}
	token := "perch-" + rand.Text()
	if err := statefile.Save(g.tokenPath(), tokenVersion, tokenFile{token}); err != nil {
		return "", err
	}
	g.token.Store(&token)
	return token, nil
}

// Grant returns a Bearer token whose calls are those of the caller that callerOf
// gives for a tool's name. revoke ends the token, and the calls that it is making.
func (g *Gateway) Grant(callerOf func(tool string) tool.Caller) (token string, revoke func()) {
	lifetime, end := context.WithCancel(g.owner.lifetime)
	token, granted := rand.Text(), &access{lifetime, callerOf}
	g.grants.Store(token, granted)
	return token, func() {
		g.grants.Delete(token)
		end()
		g.sessions.endEach(func(s *session) bool { return s.access == granted })
	}
}

func (g *Gateway) accessOf(r *http.Request) *access {
	if token := g.token.Load(); token != nil && httpx.HasKey(r, *token) {
		return g.owner
	}
	_, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if granted, found := g.grants.Load(token); found {
		return granted.(*access)
	}
	return nil
}

// challengeFor follows RFC 6750, which names an error only to a request that has a token.
func challengeFor(r *http.Request) string {
	if r.Header.Get("Authorization") == "" {
		return `Bearer realm="perch"`
	}
	return `Bearer realm="perch", error="invalid_token"`
}
