// Package gateway offers the hosted servers to other MCP clients, over
// Streamable HTTP and in any revision. What it does not need to read, it passes on as it came.
package gateway

import (
	"context"
	"errors"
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
	"perch/internal/httpx"
	"perch/internal/mcp/wire"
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

// New returns the gateway of a host. It calls refresh before each request.
func New(h home.Home, hosted *host.Host, refresh func()) (*Gateway, error) {
	g := &Gateway{home: h, host: hosted, refresh: refresh, directory: new(directory)}
	if err := g.loadToken(); err != nil {
		return nil, err
	}
	lifetime, end := context.WithCancel(context.Background())
	g.owner = &access{lifetime: lifetime}
	stopListening := hosted.Listen(g.directory.forget)
	g.close = func() {
		end()
		stopListening()
	}
	return g, nil
}

// Close ends every request and stream.
func (g *Gateway) Close() { g.close() }

// Busy reports whether a client waits for a server.
func (g *Gateway) Busy() bool { return g.calls.Load() > 0 }

// Mount has mux serve the gateway to clients that bring a token.
func (g *Gateway) Mount(mux *http.ServeMux) {
	mount(mux, func(w http.ResponseWriter, r *http.Request) {
		if err := errors.Join(httpx.CheckHost(r), httpx.CheckOrigin(r)); err != nil {
			refuse(w, http.StatusForbidden, err.Error())
		} else if allowed := g.accessOf(r); allowed != nil {
			g.serve(w, r, allowed, true)
		} else {
			w.Header().Set("WWW-Authenticate", challengeFor(r))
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

// refuse answers a request that is not read, in a form that MCP clients show.
func refuse(w http.ResponseWriter, status int, why string) {
	writeMessage(w, status, wire.Response(nil, nil, wire.Errorf(wire.CodeInvalidRequest, "%s", why)))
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
	if address, err := url.Parse(expanded(entry.URL)); err == nil && httpx.IsLoopback(address.Hostname()) {
		return address.Port() == strconv.Itoa(port)
	}
	program := strings.TrimSuffix(strings.ToLower(filepath.Base(expanded(entry.Command))), ".exe")
	named := home.Expand(expanded(entry.Env["PERCH_HOME"]))
	return program == "perch" && len(entry.Args) > 0 && entry.Args[0] == "gateway" && (named == "" || filepath.Clean(named) == string(h))
}
