package host

import (
	"errors"
	"log/slog"
	"os"
	"path/filepath"

	"github.com/tidwall/gjson"

	"perch/internal/host/link"
	"perch/internal/mcp/wire"
	"perch/internal/statefile"
)

// offering is what a server said of itself and its tools. It never changes, and
// it is kept on disk, so that the next run has the tools before the server is up.
type offering struct {
	// Fingerprint ties it to the entry that it came from. Without one it is not kept.
	Fingerprint string        `json:"fingerprint"`
	Greeting    link.Greeting `json:"greeting"`
	// Definitions are JSON as text, which keeps each byte: a prompt made from them begins the same in every run.
	Definitions []string `json:"tools"`

	tools  []Tool
	byName map[string]int
}

const offeringVersion = 1

func (o *offering) read(s *Server) {
	o.tools, o.byName = make([]Tool, len(o.Definitions)), make(map[string]int, len(o.Definitions))
	for i, definition := range o.Definitions {
		o.tools[i] = toolOf(s, wire.Raw(gjson.Parse(definition)))
		o.byName[o.tools[i].Tool] = i
	}
}

func (s *Server) offeringPath() string {
	return filepath.Join(s.host.home.State("tools"), SafeName(s.name)+".json")
}

// recall runs under the lock. It returns nil if there is nothing of use.
func (s *Server) recall() *offering {
	var kept offering
	if s.launch.fingerprint == "" || statefile.Load(s.offeringPath(), offeringVersion, &kept) != nil || kept.Fingerprint != s.launch.fingerprint {
		return nil
	}
	kept.Greeting.Capabilities, kept.Greeting.Info = wire.Compact(kept.Greeting.Capabilities), wire.Compact(kept.Greeting.Info)
	kept.read(s)
	return &kept
}

// remember only logs a failure, which costs no more than a wait at the next start.
func (s *Server) remember(o *offering) {
	path := s.offeringPath()
	if _, newer := errors.AsType[*statefile.NewerError](statefile.Load(path, offeringVersion, new(struct{}))); newer || o.Fingerprint == "" {
		return
	}
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), statefile.Checkpoint(path, offeringVersion, o)); err != nil {
		slog.Warn("cannot remember a server's tools", "server", s.name, "error", err)
	}
}
