// Package host runs other people's MCP servers, names their tools, and passes
// every call through one gate.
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

	home    home.Home
	ledger  *ledger
	logins  *oauth.Manager
	search  *search.Index
	running sync.WaitGroup
	// listeners are the keys, each a *func(Notice).
	listeners sync.Map
	// inFlight has the callers of perch's own servers, by their tickets.
	inFlight sync.Map

	// mu guards the state of each server too.
	mu      watch.Monitor
	servers []*Server // in the order of config.yaml
	catalog *catalog  // nil after a change, until it is needed
}

// New returns a host without servers.
func New(h home.Home, db *sql.DB, questions *approval.Queue) *Host {
	host := &Host{Questions: questions, home: h, ledger: &ledger{db: db}, logins: oauth.NewManager(h), search: search.New()}
	host.logins.OnLogin = func(server string) {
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
		unchanged = h.servers[i].is(cfg.MCP.Servers[i], launches[i])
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
	h.servers, h.catalog = nil, nil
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
	h.running.Wait()
	h.logins.Close()
	h.ledger.flush()
}

// All returns the configured servers, in the order of config.yaml. The caller must not change the slice.
func (h *Host) All() []*Server {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.servers
}

// Server finds a server by its name.
func (h *Host) Server(name string) (*Server, error) {
	servers := h.All()
	if i := slices.IndexFunc(servers, func(s *Server) bool { return s.name == name }); i >= 0 {
		return servers[i], nil
	}
	return nil, fmt.Errorf("there is no server %q; see `perch servers list`", plain.Excerpt(name, maxNameLength))
}

// Changed returns a channel that is closed at the next change of a server, or of what it offers.
func (h *Host) Changed() <-chan struct{} { return h.mu.Look(func() {}) }

// LogPath is the log of a server's stderr, stray lines and log messages.
func LogPath(h home.Home, server string) string { return h.Log("mcp-" + SafeName(server)) }

// How long after a server's start it is still worth waiting for.
const (
	// TurnGrace is short: a turn goes on without a server that it knows nothing of.
	TurnGrace = 5 * time.Second
	// ListGrace is for those who ask for a list once, and may never ask again.
	ListGrace = 15 * time.Second
)

// Await waits for the servers whose tools are not known yet, from this run or
// the last, but for none past grace after its start.
func (h *Host) Await(ctx context.Context, grace time.Duration) error {
	return h.awaitEach(ctx, grace, (*Server).isKnown)
}

// Settle is [Host.Await] for every server's first try to connect.
func (h *Host) Settle(ctx context.Context, grace time.Duration) error {
	return h.awaitEach(ctx, grace, (*Server).hasTried)
}

func (h *Host) awaitEach(ctx context.Context, grace time.Duration, met func(*Server) bool) error {
	for _, s := range h.All() {
		s.revalidate()
		s.await(ctx, grace, met)
	}
	return context.Cause(ctx)
}
