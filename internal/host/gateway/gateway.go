// Package gateway offers the hosted servers to other MCP clients, over
// Streamable HTTP and in any revision. What it does not need to read, it passes on as it came.
package gateway

import (
	"context"
	"crypto/rand"
	"errors"
	"io/fs"
	"net/http"
	"net/url"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"perch/internal/config"
	"perch/internal/home"
	"perch/internal/host"
	"perch/internal/rpc"
	"perch/internal/stored"
	"perch/internal/transport"
)

// Path is the endpoint of all servers. That of one server is below it.
const Path = "/mcp"

// Gateway serves the servers of one host. It is safe for concurrent use.
type Gateway struct {
	home home.Home
	host *host.Host
	// refresh applies an edit of the settings.
	refresh func()

	owner     *access
	token     atomic.Pointer[string]
	minting   sync.Mutex
	grants    sync.Map // of *access, by their tokens
	parked    sync.Map // of *parkedCall, by their handles
	sessions  sessions
	directory *directory
	calls     atomic.Int64
	close     func()
}

// access is what a credential allows.
type access struct {
	// lifetime ends its requests too.
	lifetime context.Context
	// callerOf is set for a grant, whose calls are those of a turn.
	callerOf func(tool string) host.Caller
}

// New returns the gateway of a host. It calls refresh before each request.
func New(h home.Home, hosted *host.Host, refresh func()) (*Gateway, error) {
	lifetime, end := context.WithCancel(context.Background())
	g := &Gateway{home: h, host: hosted, refresh: refresh, owner: &access{lifetime: lifetime}, directory: new(directory)}
	stopListening := hosted.Listen(g.directory.forget)
	g.close = func() { end(); stopListening() }

	var kept tokenFile
	err := stored.Load(g.tokenPath(), tokenVersion, &kept)
	if _, newer := errors.AsType[*stored.NewerError](err); newer || errors.Is(err, fs.ErrPermission) {
		g.close()
		return nil, err
	}
	if kept.Token != "" {
		g.token.Store(&kept.Token)
	}
	return g, nil
}

// Close ends every request and stream.
func (g *Gateway) Close() { g.close() }

// Busy reports whether a client waits for a server.
func (g *Gateway) Busy() bool { return g.calls.Load() > 0 }

type tokenFile struct {
	Token string `json:"token"`
}

const tokenVersion = 1

func (g *Gateway) tokenPath() string { return g.home.State("gateway.json") }

// Token returns the Bearer token, which is made on the first need, or anew if rotate is set.
func (g *Gateway) Token(rotate bool) (string, error) {
	g.minting.Lock()
	defer g.minting.Unlock()
	if token := g.token.Load(); token != nil && !rotate {
		return *token, nil
	}
	token := "perch-" + rand.Text()
	if err := stored.Save(g.tokenPath(), tokenVersion, tokenFile{token}); err != nil {
		return "", err
	}
	g.token.Store(&token)
	return token, nil
}

// Grant returns a Bearer token whose calls are those of the caller that callerOf
// gives for a tool's name. revoke ends the token, and the calls that it is making.
func (g *Gateway) Grant(callerOf func(tool string) host.Caller) (token string, revoke func()) {
	lifetime, end := context.WithCancel(g.owner.lifetime)
	token, granted := rand.Text(), &access{lifetime, callerOf}
	g.grants.Store(token, granted)
	return token, func() {
		g.grants.Delete(token)
		end()
		g.sessions.endEach(func(s *session) bool { return s.access == granted })
	}
}

// Mount has mux serve the gateway to clients that bring a token.
func (g *Gateway) Mount(mux *http.ServeMux) {
	mount(mux, func(w http.ResponseWriter, r *http.Request) {
		if err := errors.Join(transport.CheckHost(r), transport.CheckOrigin(r)); err != nil {
			refuse(w, http.StatusForbidden, err.Error())
		} else if allowed := g.accessOf(r); allowed != nil {
			g.serve(w, r, allowed, true)
		} else {
			w.Header().Set("WWW-Authenticate", `Bearer realm="perch"`)
			refuse(w, http.StatusUnauthorized, "the gateway needs the header \"Authorization: Bearer TOKEN\"; `perch gateway token` prints the token")
		}
	})
}

// MountPrivate has mux, which only the owner can reach, serve the gateway to `perch gateway`.
func (g *Gateway) MountPrivate(mux *http.ServeMux) {
	mount(mux, func(w http.ResponseWriter, r *http.Request) { g.serve(w, r, g.owner, false) })
}

func mount(mux *http.ServeMux, handler http.HandlerFunc) {
	mux.Handle(Path, handler)
	mux.Handle(Path+"/{server...}", handler)
}

func (g *Gateway) accessOf(r *http.Request) *access {
	if token := g.token.Load(); token != nil && transport.HasKey(r, *token) {
		return g.owner
	}
	_, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if granted, found := g.grants.Load(token); found {
		return granted.(*access)
	}
	return nil
}

// refuse answers a request that is not read, in a form that MCP clients show.
func refuse(w http.ResponseWriter, status int, why string) {
	writeMessage(w, status, rpc.Response(nil, nil, rpc.Errorf(rpc.CodeInvalidRequest, "%s", why)))
}

// Endpoint is the path and query that offer one server, or else the search, or else all.
func Endpoint(server string, search bool) string {
	switch {
	case server != "":
		return Path + "/" + url.PathEscape(server)
	case search:
		return Path + "?search=1"
	default:
		return Path
	}
}

// IsOwn reports whether a server's entry leads to the gateway of this home, which has this port. Where
// it does so by a detour, the host knows it by its greeting.
func IsOwn(entry config.Server, secrets config.Secrets, h home.Home, port int) bool {
	expanded := func(text string) string {
		text, _, _ = secrets.Expand(text) // a missing variable is the host's to report
		return text
	}
	if address, err := url.Parse(expanded(entry.URL)); err == nil && transport.IsLoopback(address.Hostname()) {
		return address.Port() == strconv.Itoa(port)
	}
	program := strings.TrimSuffix(strings.ToLower(filepath.Base(expanded(entry.Command))), ".exe")
	named := home.Expand(expanded(entry.Env["PERCH_HOME"]))
	return program == "perch" && len(entry.Args) > 0 && entry.Args[0] == "gateway" && (named == "" || filepath.Clean(named) == string(h))
}
