// Package host runs other people's MCP servers, names their tools, and passes every call through one gate.
//
// A [Host] has a [Server] for each entry of config.yaml. A supervisor keeps each server
// connected, and restarts it when it ends. The [Catalog] has the tools of all servers, under
// names that any model takes. [Tool.Run] is the gate: it applies the tool's policy, consults
// the [Approvals] or the person, and writes to the [AuditLog]. [Logins] signs in to servers over HTTP.
package host

import (
	"context"
	"database/sql"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"perch/internal/approval"
	"perch/internal/config"
	"perch/internal/home"
	"perch/internal/llm"
	"perch/internal/mcp/oauth"
	"perch/internal/plain"
	"perch/internal/search"
	"perch/internal/watch"
)

// Host owns the connections to a home's servers. It is safe for concurrent use.
type Host struct {
	// Questions gets those of the servers' questions that belong to no caller.
	Questions *approval.Queue
	// Sampler returns the model for a sampling whose caller names none. Set it before the first server starts.
	Sampler func(context.Context) (llm.Model, error)

	Catalog
	Approvals
	AuditLog
	Logins
	broadcaster

	home        home.Home
	supervisors sync.WaitGroup
	// callers has the callers of the running calls to perch's own servers, by their tickets.
	callers sync.Map

	// mu guards the state of each server too.
	mu      watch.Monitor
	servers []*Server // in the order of config.yaml
}

// New returns a host without servers.
func New(h home.Home, db *sql.DB, questions *approval.Queue) *Host {
	host := &Host{Questions: questions, home: h, Approvals: Approvals{db}, AuditLog: AuditLog{db: db}}
	host.Catalog = Catalog{host: host, index: search.New()}
	host.Logins = Logins{host, oauth.NewManager(h)}
	host.manager.OnLogin = func(server string) {
		if err := host.Restart(server); err != nil {
			slog.Warn("cannot connect after a login", "error", err)
		}
	}
	return host
}

// Apply makes the servers those of cfg. It starts new and changed ones in the
// background, and leaves the others connected.
func (h *Host) Apply(cfg *config.Config) error {
	env, err := config.ChildEnv(h.home)
	if err != nil {
		return err
	}
	launches := make([]launch, len(cfg.MCP.Servers))
	for i, entry := range cfg.MCP.Servers {
		launches[i] = resolve(entry, cfg.Secrets, env)
	}
	h.mu.Lock()
	unchanged := len(h.servers) == len(launches)
	for i := 0; unchanged && i < len(launches); i++ {
		unchanged = h.servers[i].isConfigured(cfg.MCP.Servers[i], launches[i])
	}
	h.mu.Unlock()
	if !unchanged {
		h.mu.Change(func() { h.replace(cfg.MCP.Servers, launches) })
		h.announceLists(nil)
	}
	return nil
}

// replace runs under the lock.
func (h *Host) replace(entries []config.Server, launches []launch) {
	leaving := map[string]*Server{}
	for _, s := range h.servers {
		leaving[s.name] = s
	}
	h.servers, h.snapshot = nil, nil
	for i, entry := range entries {
		s := leaving[entry.Name]
		delete(leaving, entry.Name)
		if s == nil {
			s = h.start(context.Background(), entry, launches[i])
		}
		s.configure(entry, launches[i])
		h.servers = append(h.servers, s)
	}
	for _, s := range leaving {
		s.remove()
	}
}

// Restart ends a server's connection, and opens another at once.
func (h *Host) Restart(name string) error {
	s, err := h.Server(name)
	if err == nil {
		h.mu.Change(func() { s.relaunch(s.launch) })
	}
	return err
}

// Close ends every server, and returns when their processes are gone.
func (h *Host) Close() {
	h.mu.Change(func() { h.replace(nil, nil) })
	h.supervisors.Wait()
	h.manager.Close()
	h.flushRecords()
}

// All returns the configured servers, in the order of config.yaml. The caller must not change the slice.
func (h *Host) All() []*Server { return watch.Read(&h.mu, &h.servers) }

// Server finds a server by its name.
func (h *Host) Server(name string) (*Server, error) {
	servers := h.All()
	if i := slices.IndexFunc(servers, func(s *Server) bool { return s.name == name }); i >= 0 {
		return servers[i], nil
	}
	return nil, fmt.Errorf("there is no server %q; see `perch servers list`", plain.Excerpt(name, maxNameLength))
}

// Changed returns a channel that is closed at the next change of a server, or of what it offers.
func (h *Host) Changed() <-chan struct{} { return h.mu.Changed() }

// LogPath is the log of a server's stderr, stray lines and log messages.
func LogPath(h home.Home, server string) string { return h.Log("mcp-" + SafeName(server)) }

// How long after a server's start it is still worth waiting for.
const (
	// TurnGrace is short, since a turn can go on without a server whose tools are not known yet.
	TurnGrace = 5 * time.Second
	// ListGrace is longer, since a client may ask for a list only once.
	ListGrace = 15 * time.Second
)

// Await waits until the tools of each server are known, from this run or the last.
// It waits for no server that was started more than grace ago.
func (h *Host) Await(ctx context.Context, grace time.Duration) error {
	return h.awaitEach(ctx, grace, (*Server).isKnown)
}

// Settle is like [Host.Await], but waits until each server has connected or failed.
func (h *Host) Settle(ctx context.Context, grace time.Duration) error {
	return h.awaitEach(ctx, grace, (*Server).hasTried)
}

func (h *Host) awaitEach(ctx context.Context, grace time.Duration, met func(*Server) bool) error {
	for _, s := range h.All() {
		s.refreshExpired()
		s.await(ctx, grace, met)
	}
	return context.Cause(ctx)
}
