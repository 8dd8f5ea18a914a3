package bridge

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"perch/internal/mcp/client"
	"perch/internal/mcp/wire"
)

// session is what it takes to carry a legacy client's session over to a new server.
type session struct {
	// handshaking is held for the whole of a handshake.
	handshaking sync.Mutex

	mu sync.Mutex
	// transport is nil until a server has accepted the handshake, and again once that server is gone.
	transport *client.Streamable
	// initialize is the client's own request, if it sent one.
	initialize wire.Message
	// replay has the client's subscriptions by their URIs, and its log level under "".
	replay map[string]wire.Message
}

// remember keeps a request that a new server must get too.
func (s *session) remember(m, response wire.Message) {
	if response.Error != nil || m.Method != wire.Subscribe && m.Method != wire.Unsubscribe && m.Method != wire.SetLogLevel {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if uri := wire.ObjectOf(m.Params).Text("uri"); m.Method == wire.Unsubscribe {
		delete(s.replay, uri)
	} else if s.replay != nil {
		s.replay[uri] = m
	}
}

// replace changes the transport, unless another request has already replaced old.
func (s *session) replace(old, next *client.Streamable) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.transport == old {
		s.transport = next
	}
}

func (r *relay) newTransport() *client.Streamable {
	t := &client.Streamable{HTTP: r.web, URL: r.URL, Lifetime: r.lifetime}
	t.Lost = func(err error) {
		if !errors.Is(err, client.ErrSessionLost) {
			return
		}
		r.session.replace(t, nil)
		// Reconnecting at once lets an idle client hear from the new server. A session that is lost
		// during its own handshake waits for the next request, or the handshakes would never end.
		if r.session.handshaking.TryLock() {
			r.session.handshaking.Unlock()
			go func() { _, _ = r.connect(r.lifetime) }()
		}
	}
	return t
}

// current returns the session's transport, or else one without a session.
func (r *relay) current() *client.Streamable {
	r.session.mu.Lock()
	defer r.session.mu.Unlock()
	if r.session.transport == nil {
		return r.newTransport()
	}
	return r.session.transport
}

func (r *relay) endSession() {
	t := r.current()
	r.session.replace(t, nil)
	t.Close()
}

// initialize answers the client's own "initialize", which begins its session anew.
func (r *relay) initialize(m wire.Message) wire.Message {
	s := &r.session
	s.handshaking.Lock()
	defer s.handshaking.Unlock()
	r.endSession()
	response, err := r.handshake(r.lifetime, m)
	if err != nil {
		response = r.failure(m, err)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.initialize, s.replay = wire.Message{}, nil
	if response.Error == nil {
		s.initialize, s.replay = m, map[string]wire.Message{}
	}
	return response
}

// connect returns the transport for a request, after a handshake with a server that does not know the client yet.
func (r *relay) connect(ctx context.Context) (*client.Streamable, error) {
	s := &r.session
	s.handshaking.Lock()
	defer s.handshaking.Unlock()
	s.mu.Lock()
	connected, initialize, replay := s.transport != nil, s.initialize, slices.Collect(maps.Values(s.replay))
	s.mu.Unlock()
	if connected || initialize.Method == "" {
		return r.current(), nil
	}
	response, err := r.handshake(ctx, initialize)
	if err == nil {
		_, err = response.Outcome()
	}
	if err != nil {
		return nil, err
	}
	t := r.current()
	for i, m := range replay {
		m.ID = ownID(i)
		_, _ = r.post(ctx, t, client.Post{Message: m}, nil)
	}
	// This server may offer other things than the last one did.
	for _, list := range wire.Changing(wire.ObjectOf(response.Result).Get("capabilities")) {
		r.stdio.Send(wire.Message{Method: list.Changed})
	}
	return t, nil
}

func (r *relay) handshake(ctx context.Context, initialize wire.Message) (wire.Message, error) {
	t := r.newTransport()
	response, err := r.post(ctx, t, client.Post{Message: initialize}, nil)
	if err != nil || response.Error != nil {
		return response, err
	}
	t.Revision = wire.ObjectOf(response.Result).Text("protocolVersion")
	r.session.replace(nil, t)
	if t.HasSession() {
		t.Listen(time.Second, client.NewBackoff(longestPause), r.forward)
	}
	_, err = r.post(ctx, t, client.Post{Message: wire.Message{Method: wire.Initialized}}, nil)
	return response, err
}
