// Package host runs other people's MCP servers, names their tools, and passes
// every call through one gate.
package host

import (
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"

	"perch/internal/config"
	"perch/internal/home"
	"perch/internal/plain"
)

// Host owns the connections to a home's servers. It is safe for concurrent use.
type Host struct {
	home   home.Home
	ledger ledger

	mu      sync.Mutex
	servers []*server // in the order of config.yaml
	running sync.WaitGroup
}

// New returns a host without servers.
func New(h home.Home, db *sql.DB) *Host { return &Host{home: h, ledger: ledger{db}} }

// Apply makes the servers those of cfg. It starts new and changed ones in the
// background, and leaves the others connected.
func (h *Host) Apply(cfg *config.Config) error {
	env, err := config.ChildEnv(h.home)
	if err != nil {
		return err
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	leaving := h.servers
	h.servers = nil
	for _, entry := range cfg.MCP.Servers {
		wanted := resolve(entry, cfg.Secrets, env)
		i := slices.IndexFunc(leaving, func(s *server) bool { return s.name == entry.Name && s.launch.same(wanted) })
		if i >= 0 {
			leaving[i].setRules(entry)
			h.servers = append(h.servers, leaving[i])
			leaving = slices.Delete(slices.Clone(leaving), i, i+1)
			continue
		}
		fresh := newServer(entry, wanted, LogPath(h.home, entry.Name))
		h.servers = append(h.servers, fresh)
		// A server may hold a lock or a port, so its successor waits for it.
		var predecessor *server
		if i := slices.IndexFunc(leaving, func(s *server) bool { return s.name == entry.Name }); i >= 0 {
			predecessor = leaving[i]
		}
		h.running.Go(func() { fresh.run(predecessor) })
	}
	for _, old := range leaving {
		old.cancel()
	}
	return nil
}

// Close ends every server, and returns when their processes are gone.
func (h *Host) Close() {
	for _, s := range h.snapshot() {
		s.cancel()
	}
	h.running.Wait()
}

func (h *Host) snapshot() []*server {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.servers
}

// LogPath is the log of a server's stderr and stray lines.
func LogPath(h home.Home, server string) string {
	return h.Log("mcp-" + safeName(server, maxNameLength))
}

// State is how a server is doing.
type State string

// The states.
const (
	Starting State = "starting"
	Ready    State = "ready"
	Failed   State = "failed"
	Disabled State = "disabled"
)

// ServerStatus describes a server.
type ServerStatus struct {
	Name  string `json:"name"`
	State State  `json:"state"`
	Tools int    `json:"tools"`
	// Error says why it failed, with the end of what it printed.
	Error string `json:"error,omitempty"`
}

// Servers describes every configured server.
func (h *Host) Servers() []ServerStatus {
	statuses := []ServerStatus{}
	for _, s := range h.snapshot() {
		statuses = append(statuses, s.status())
	}
	return statuses
}

// Settle waits until every server has either started or failed once.
func (h *Host) Settle(ctx context.Context) error {
	for _, s := range h.snapshot() {
		if err := s.settle(ctx); err != nil {
			return err
		}
	}
	return nil
}

// Tool is a hosted tool.
type Tool struct {
	// Name is what a brain calls it, and Tool what its server does.
	Name        string          `json:"name"`
	Server      string          `json:"server"`
	Tool        string          `json:"tool"`
	Description string          `json:"description"`
	InputSchema json.RawMessage `json:"input_schema"`
	ReadOnly    bool            `json:"read_only"`
	// Denied says that its server's policy refuses every call.
	Denied bool `json:"denied,omitempty"`

	owner *server
}

// Tools lists the tools of the servers that have started.
func (h *Host) Tools() []Tool {
	tools := []Tool{}
	for _, s := range h.snapshot() {
		tools = append(tools, s.offered()...)
	}
	assignNames(tools)
	return tools
}

// find takes a tool's name with or without its prefix.
func (h *Host) find(name string) (Tool, error) {
	tools := h.Tools()
	names := make([]string, len(tools))
	for i, tool := range tools {
		if names[i] = tool.Name; tool.Name == name || strings.TrimPrefix(tool.Name, namePrefix) == name {
			return tool, nil
		}
	}
	if len(tools) == 0 {
		return Tool{}, fmt.Errorf("there is no tool %q, and no server offers any; see `perch servers list`", plain.Excerpt(name, maxNameLength))
	}
	return Tool{}, unknownTool(plain.Excerpt(name, maxNameLength), names)
}
