package host

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"sync"
	"time"

	"perch/internal/config"
	"perch/internal/host/link"
)

// Server is one configured server. It stays the same across restarts and edits of its entry.
type Server struct {
	host *Host
	name string
	// lifetime ends when the server is removed.
	lifetime context.Context
	cancel   context.CancelFunc
	// subscribing is held while a subscription is made or ended.
	subscribing   sync.Mutex
	subscriptions map[string]*subscription // by URI

	// The host's lock guards the rest.
	entry  config.Server
	launch launch
	// abandon ends the work on the present launch.
	abandon  context.CancelFunc
	launched time.Time
	state    State
	problem  string
	tried    bool // this launch has connected, or failed, at least once
	conn     *connection
	offering *offering
	// twin speaks the other era of the protocol, once a client has needed that. It is not among the host's servers.
	twin *Server
}

// start runs under the lock.
func (h *Host) start(parent context.Context, entry config.Server, l launch) *Server {
	s := &Server{host: h, name: entry.Name, entry: entry, abandon: func() {}, subscriptions: map[string]*subscription{}}
	s.lifetime, s.cancel = context.WithCancel(parent)
	s.relaunch(l)
	h.running.Go(s.run)
	return s
}

// Name is the server's name in config.yaml.
func (s *Server) Name() string { return s.name }

// Entry is the server's part of config.yaml.
func (s *Server) Entry() config.Server {
	s.host.mu.Lock()
	defer s.host.mu.Unlock()
	return s.entry
}

func (s *Server) currentLaunch() launch {
	s.host.mu.Lock()
	defer s.host.mu.Unlock()
	return s.launch
}

// currentConnection is nil unless the server is ready.
func (s *Server) currentConnection() *connection {
	s.host.mu.Lock()
	defer s.host.mu.Unlock()
	return s.conn
}

// is reports whether the server is configured so already. It runs under the lock, as do the next three.
func (s *Server) is(entry config.Server, l launch) bool {
	return s.launch.same(l) && reflect.DeepEqual(s.entry, entry)
}

func (s *Server) configure(entry config.Server, l launch) {
	s.entry = entry
	if !s.launch.same(l) {
		s.relaunch(l)
	}
	if s.twin != nil {
		s.twin.entry = entry
	}
}

// relaunch has the server's goroutine drop its connection, and begin anew.
func (s *Server) relaunch(l launch) {
	s.abandon()
	if s.twin != nil {
		s.twin.remove()
	}
	s.launch, s.launched = l, time.Now()
	s.conn, s.twin, s.offering, s.host.catalog = nil, nil, nil, nil
	switch {
	case l.disabled:
		s.state, s.problem, s.tried = Disabled, "", true
	case l.problem != "":
		s.state, s.problem, s.tried = Failed, l.problem, true
	default:
		s.state, s.problem, s.tried = Starting, "", false
		s.offering = s.recall()
	}
}

func (s *Server) remove() {
	s.relaunch(launch{problem: "it was stopped"})
	s.cancel()
}

// hasTried is a condition for [Server.await], as is isKnown.
func (s *Server) hasTried() bool { return s.tried }

// isKnown reports whether the server's tools are known, from this run or the last, or that it has none.
func (s *Server) isKnown() bool { return s.tried || s.offering != nil }

// await waits until met, which runs under the lock, but not past grace after the launch.
func (s *Server) await(ctx context.Context, grace time.Duration, met func(*Server) bool) {
	s.host.mu.Lock()
	already, deadline := met(s), s.launched.Add(grace)
	s.host.mu.Unlock()
	if !already {
		ctx, cancel := context.WithDeadline(ctx, deadline)
		defer cancel()
		_ = s.host.mu.Await(ctx, func() bool { return met(s) })
	}
}

// connection waits for a server that is starting.
func (s *Server) connection(ctx context.Context) (conn *connection, err error) {
	var problem string
	err = s.host.mu.Await(ctx, func() bool {
		conn, problem = s.conn, s.problem
		if s.state == Disabled {
			problem = "it is disabled in config.yaml"
		}
		// One that has just ended is about to be replaced.
		return s.state != Starting && (conn == nil || conn.Err() == nil)
	})
	if err == nil && conn == nil {
		err = fmt.Errorf("the server %q is not running: %s", s.name, problem)
	}
	return conn, err
}

// Greeting is what the server last said of itself. It waits as [Host.Await] does.
func (s *Server) Greeting(ctx context.Context, grace time.Duration) (link.Greeting, error) {
	s.revalidate()
	s.await(ctx, grace, (*Server).isKnown)
	s.host.mu.Lock()
	defer s.host.mu.Unlock()
	if s.offering == nil {
		return link.Greeting{}, errors.New(s.describeAbsence())
	}
	return s.offering.Greeting, nil
}

// InEra returns the server as it is in one era of the protocol. A server that speaks both
// does other things in each, so it gets a second connection. For any other, the caller translates.
func (s *Server) InEra(ctx context.Context, modern bool) *Server {
	s.await(ctx, TurnGrace, (*Server).hasTried)
	h := s.host
	h.mu.Lock()
	conn, twin, pinned := s.conn, s.twin, s.launch.protocol != ""
	h.mu.Unlock()
	if conn == nil || pinned || conn.IsModern() == modern || conn.otherEra() == "" {
		return s
	}
	if twin == nil {
		h.mu.Change(func() {
			if s.twin == nil && s.conn == conn {
				l := s.launch
				l.protocol, l.fingerprint = conn.otherEra(), ""
				s.twin = h.start(s.lifetime, s.entry, l)
			}
			twin = s.twin
		})
	}
	if twin == nil {
		return s
	}
	if _, err := twin.connection(ctx); err != nil {
		return s
	}
	return twin
}
