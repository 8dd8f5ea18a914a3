package testkit

import (
	"crypto/rand"
	"encoding/json"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"

	"golang.org/x/oauth2"
)

// Provider is a scripted OAuth provider that agrees to every login at once, and the server that it protects.
// It is strict: it checks PKCE and the resource, rotates refresh tokens, and ends all grants if one is reused.
// Every secret that it makes begins with "s3cret-".
type Provider struct {
	*Protected
	// Origin is where it listens.
	Origin string
	// Document is its metadata, at DocumentPath.
	Document     map[string]any
	DocumentPath string
	// Extras are laid over each answer with tokens; a nil removes a field.
	Extras map[string]any
	// Callback, if set, edits the query that the browser is sent back with.
	Callback func(url.Values)

	mu       sync.Mutex
	handlers map[string]http.HandlerFunc
	requests map[string][]url.Values
	// access holds the scope of each access token, and grants the login behind each code and refresh token.
	access map[string]string
	grants map[string]url.Values
}

// NewProvider starts a provider. Change its fields only while no request runs.
func NewProvider(t testing.TB) *Provider {
	p := &Provider{
		DocumentPath: "/.well-known/oauth-authorization-server", Extras: map[string]any{},
		handlers: map[string]http.HandlerFunc{}, requests: map[string][]url.Values{}, access: map[string]string{}, grants: map[string]url.Values{},
	}
	server := httptest.NewUnstartedServer(http.HandlerFunc(p.serve))
	t.Cleanup(server.Close)
	defer server.Start() // last, so that its handler sees all that is set here
	p.Origin = "http://" + server.Listener.Addr().String()
	p.Document = map[string]any{
		"issuer": p.Origin, "authorization_endpoint": p.Origin + "/authorize", "token_endpoint": p.Origin + "/token",
		"registration_endpoint": p.Origin + "/register", "revocation_endpoint": p.Origin + "/revoke", "code_challenge_methods_supported": []string{"S256"},
	}
	p.Protected = newProtected(t, p.Origin, func(token string) (scope string, valid bool) {
		p.mu.Lock()
		defer p.mu.Unlock()
		scope, valid = p.access[token]
		return scope, valid
	})
	return p
}

// Handle has handler answer for a path, or the provider again if handler is nil.
func (p *Provider) Handle(path string, handler http.HandlerFunc) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.handlers[path] = handler
}

// Requests returns the parameters of each request for a path. A password of
// HTTP Basic is among them as "basic", and a JSON body as "json".
func (p *Provider) Requests(path string) []url.Values {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.requests[path])
}

// DropAccess ends the access tokens before their time, and with grants the refresh tokens too.
func (p *Provider) DropAccess(grants bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if clear(p.access); grants {
		clear(p.grants)
	}
}

func (p *Provider) serve(w http.ResponseWriter, r *http.Request) {
	_ = r.ParseForm()
	if _, password, ok := r.BasicAuth(); ok {
		r.Form.Set("basic", password)
	}
	if body, _ := io.ReadAll(r.Body); json.Valid(body) {
		r.Form.Set("json", string(body))
	}
	p.mu.Lock()
	p.requests[r.URL.Path] = append(p.requests[r.URL.Path], r.Form)
	handler := p.handlers[r.URL.Path]
	p.mu.Unlock()
	if handler == nil {
		handler = p.Answer
	}
	handler(w, r)
}

// Answer is the provider's own handler, for one that [Provider.Handle] puts before it.
func (p *Provider) Answer(w http.ResponseWriter, r *http.Request) {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch r.URL.Path {
	case p.DocumentPath:
		_, _ = io.WriteString(w, JSON(p.Document))
	case "/register":
		w.WriteHeader(http.StatusCreated)
		_, _ = io.WriteString(w, JSON(map[string]any{"client_id": rand.Text(), "client_secret": newSecret(), "token_endpoint_auth_method": "client_secret_post"}))
	case "/authorize":
		code := newSecret()
		p.grants[code] = r.Form
		query := url.Values{"code": {code}, "state": {r.Form.Get("state")}}
		if p.Callback != nil {
			p.Callback(query)
		}
		http.Redirect(w, r, r.Form.Get("redirect_uri")+"?"+query.Encode(), http.StatusFound)
	case "/token":
		p.issue(w, r.Form)
	case "/revoke":
		delete(p.access, r.Form.Get("token"))
		delete(p.grants, r.Form.Get("token"))
	default:
		http.NotFound(w, r)
	}
}

func (p *Provider) issue(w http.ResponseWriter, form url.Values) {
	proof := form.Get("code") + form.Get("refresh_token")
	login, known := p.grants[proof]
	if !known || !slices.Equal(form["resource"], login["resource"]) ||
		form.Has("code") && oauth2.S256ChallengeFromVerifier(form.Get("code_verifier")) != login.Get("code_challenge") {
		clear(p.access)
		clear(p.grants)
		http.Error(w, JSON(map[string]string{"error": "invalid_grant", "error_description": "cannot use " + proof}), http.StatusBadRequest)
		return
	}
	access, refresh := newSecret(), newSecret()
	p.access[access], p.grants[refresh] = strings.TrimSuffix(login.Get("scope"), " offline_access"), login
	reply := map[string]any{"token_type": "Bearer", "access_token": access, "refresh_token": refresh, "expires_in": 3600}
	maps.Copy(reply, p.Extras)
	maps.DeleteFunc(reply, func(_ string, value any) bool { return value == nil })
	if form.Has("code") || reply["refresh_token"] != nil {
		delete(p.grants, proof)
	}
	_, _ = io.WriteString(w, JSON(reply))
}

func newSecret() string { return "s3cret-" + rand.Text() }
