// Package dashboard is perch in a browser. Whoever drives it can run tools, so
// every route but the login needs a session, and text from models and servers
// is escaped before it reaches a page.
//
// The daemon renders everything. A page is a template and a view of the state,
// and its own URL, asked for as a stream, sends each part again when that changes.
// A form posts to an action under /api/.
package dashboard

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"perch/internal/agent"
	"perch/internal/agent/history"
	"perch/internal/agent/loops"
	"perch/internal/agent/routing"
	"perch/internal/approval"
	"perch/internal/config"
	"perch/internal/home"
	"perch/internal/host"
	"perch/internal/httpx"
	"perch/internal/local"
	"perch/internal/local/install"
	"perch/internal/repl"
	"perch/internal/watch"
)

// Options are what the dashboard shows and drives.
type Options struct {
	Home home.Home
	// Address is where it listens, with the port that it really got.
	Address config.Dashboard
	DB      *sql.DB
	// Settings reads config.yaml, and applies it.
	Settings func() (*config.Config, error)
	// Install starts an install as a process that outlives the daemon.
	Install func(ctx context.Context, options install.Options, start bool) (pid int, err error)

	Agent     *agent.Agent
	History   *history.Store
	Brains    *routing.Router
	Loops     *loops.Runner
	Host      *host.Host
	Questions *approval.Queue
	Model     *local.Runner
	Python    *repl.Sessions
}

// Dashboard is the handler of the dashboard's port.
type Dashboard struct {
	options Options
	logins  logins
	mux     *http.ServeMux
	// acted announces each action, so that every open page shows its effect at once.
	acted     watch.Monitor
	survey    survey
	discovery discovery
}

// New returns the dashboard of a daemon.
func New(options Options) *Dashboard {
	// Cookies know no ports, so each home has its own name for one.
	d := &Dashboard{options: options, logins: logins{db: options.DB, cookie: "perch-" + options.Home.ID()}, mux: http.NewServeMux()}
	d.mux.HandleFunc("GET /static/{file}", serveStatic)
	d.mux.HandleFunc("GET /login", d.login)
	d.mux.HandleFunc("POST /login/desktop", d.loginOnDesktop)
	for pattern, handler := range d.routes() {
		d.mux.Handle(pattern, d.signedIn(handler))
	}
	return d
}

// URL is the dashboard's address. It holds no secret.
func (d *Dashboard) URL() string { return fmt.Sprintf("http://localhost:%d", d.options.Address.Port) }

const contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data: blob:; connect-src 'self'; " +
	"form-action 'self'; base-uri 'none'; frame-ancestors 'none'"

func (d *Dashboard) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	header := w.Header()
	header.Set("Content-Security-Policy", contentPolicy)
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Referrer-Policy", "same-origin")
	header.Set("Cross-Origin-Resource-Policy", "same-origin")
	header.Set("Cache-Control", "no-store")
	if err := cmp.Or(d.checkHost(r), httpx.CheckOrigin(r)); err != nil {
		http.Error(w, err.Error(), http.StatusForbidden)
		return
	}
	d.mux.ServeHTTP(w, r)
}

// checkHost lets through the configured names and, beyond loopback, any IP address, which DNS cannot rebind.
func (d *Dashboard) checkHost(r *http.Request) error {
	address := d.options.Address
	name := (&url.URL{Host: r.Host}).Hostname()
	isName := func(known string) bool { return strings.EqualFold(known, name) }
	if slices.ContainsFunc(address.Names, isName) || !httpx.IsLoopback(address.Host) && net.ParseIP(name) != nil {
		return nil
	}
	if err := httpx.CheckHost(r); err != nil {
		return fmt.Errorf("%w, or list the name under dashboard.names in config.yaml", err)
	}
	return nil
}

// addressOf is the dashboard as this browser reaches it, which may be through a tunnel or a proxy.
func addressOf(r *http.Request) *url.URL {
	address := &url.URL{Scheme: "http", Host: r.Host}
	if r.Header.Get("X-Forwarded-Proto") == "https" {
		address.Scheme = "https"
	}
	return address
}
