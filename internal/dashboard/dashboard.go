// Package dashboard is perch in a browser. Whoever drives it can run tools, so
// every route but the login needs a session, and text from models and servers
// is escaped before it reaches a page.
package dashboard

import (
	"bytes"
	"database/sql"
	"embed"
	"fmt"
	"html/template"
	"log/slog"
	"net/http"
	"sync"

	"perch/internal/agent"
	"perch/internal/agent/history"
	"perch/internal/home"
	"perch/internal/host"
	"perch/internal/local"
	"perch/internal/transport"
)

//go:embed templates static
var files embed.FS

var templates = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("").Funcs(template.FuncMap{"markdown": markdown, "indent": indentJSON}).ParseFS(files, "templates/*.html"))
})

// Options are what the dashboard shows and drives.
type Options struct {
	Home     home.Home
	Port     int
	DB       *sql.DB
	Agent    *agent.Agent
	History  *history.Store
	Overview func() Overview
}

// Overview is the state of the daemon, for the sidebar.
type Overview struct {
	// Brain is the route of chat.
	Brain string
	// Installed is the local model, and Advice says how to get a better one.
	Installed, Advice string
	Model             local.Status
	Servers           []host.ServerStatus
	// Problem is a fault in config.yaml.
	Problem string
}

// Dashboard is the handler of the dashboard's port.
type Dashboard struct {
	options Options
	logins  logins
	mux     *http.ServeMux
}

// New returns the dashboard of a daemon.
func New(options Options) *Dashboard {
	// Cookies know no ports, so each home has its own name for one.
	d := &Dashboard{options: options, logins: logins{db: options.DB, cookie: "perch-" + options.Home.ID()}, mux: http.NewServeMux()}
	d.mux.Handle("GET /static/{file}", http.FileServerFS(files))
	d.mux.HandleFunc("GET /login", d.login)
	d.mux.HandleFunc("POST /login/desktop", d.loginOnDesktop)
	for pattern, handler := range map[string]http.HandlerFunc{
		"GET /{$}":                        d.page,
		"GET /chats/{chat}":               d.page,
		"POST /logout":                    d.logout,
		"GET /api/sidebar":                d.sidebar,
		"GET /api/chats/{chat}":           d.followChat,
		"POST /api/turns":                 d.startTurn,
		"POST /api/chats/{chat}/stop":     d.stopTurn,
		"POST /api/chats/{chat}/decision": d.decide,
	} {
		d.mux.Handle(pattern, d.signedIn(handler))
	}
	return d
}

// URL is the dashboard's address. It holds no secret.
func (d *Dashboard) URL() string { return fmt.Sprintf("http://localhost:%d", d.options.Port) }

const contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"form-action 'self'; base-uri 'none'; frame-ancestors 'none'"

func (d *Dashboard) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	for name, value := range map[string]string{
		"Content-Security-Policy": contentPolicy, "X-Content-Type-Options": "nosniff",
		"Referrer-Policy": "same-origin", "Cross-Origin-Resource-Policy": "same-origin", "Cache-Control": "no-store",
	} {
		w.Header().Set(name, value)
	}
	for _, check := range []func(*http.Request) error{transport.CheckHost, transport.CheckOrigin} {
		if err := check(r); err != nil {
			http.Error(w, err.Error(), http.StatusForbidden)
			return
		}
	}
	d.mux.ServeHTTP(w, r)
}

// render returns the HTML of a template.
func render(name string, data any) string {
	var html bytes.Buffer
	if err := templates().ExecuteTemplate(&html, name, data); err != nil {
		slog.Error("cannot render a page", "template", name, "error", err)
	}
	return html.String()
}

func writeHTML(w http.ResponseWriter, status int, name string, data any) {
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(status)
	_, _ = fmt.Fprint(w, render(name, data))
}
