package httpx

import (
	"context"
	"errors"
	"maps"
	"net/http"
	"slices"
	"sync"
	"time"

	"perch/internal/backoff"
	"perch/internal/mcp/wire"
)

// sessionState is what a server of the first era said to "initialize".
type sessionState struct {
	id, revision string
	greeted      bool
}

// bridgeSession is what it takes to give a client's session to another server.
type bridgeSession struct {
	greeting sync.Mutex // held for the whole of a greeting
	offered  string     // the id in the answer to it

	mu       sync.Mutex
	state    sessionState
	hello    wire.Message            // the client's "initialize", if it sent one
	standing map[string]wire.Message // its subscriptions by URI, and its log level
}

func (s *bridgeSession) current() sessionState {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.state
}

// forget has the next request greet the server, unless another has seen to that.
func (s *bridgeSession) forget(lost sessionState) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.state == lost {
		s.state = sessionState{}
	}
}

func (s *bridgeSession) remember(m wire.Message) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if uri := wire.ObjectOf(m.Params).Text("uri"); m.Method == wire.Unsubscribe {
		delete(s.standing, uri)
	} else if s.standing != nil {
		s.standing[uri] = m
	}
}

// initialize answers the client's own greeting.
func (r *relay) initialize(hello wire.Message) wire.Message {
	r.endSession()
	s := &r.session
	s.greeting.Lock()
	defer s.greeting.Unlock()
	response, err := r.greet(r.lifetime, hello)
	if unsent, ok := errors.AsType[unsentError](err); ok && r.Absent != nil {
		response = r.Absent(hello, unsent.error)
	} else if err != nil {
		response = wire.Response(hello.ID, nil, err)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.hello, s.standing = wire.Message{}, nil
	if response.Error == nil {
		s.hello, s.standing = hello, map[string]wire.Message{}
	}
	return response
}

// greeted returns the session, after greeting a server that does not know the client.
func (r *relay) greeted(ctx context.Context) (sessionState, error) {
	s := &r.session
	s.greeting.Lock()
	defer s.greeting.Unlock()
	s.mu.Lock()
	state, hello, standing := s.state, s.hello, slices.Collect(maps.Values(s.standing))
	s.mu.Unlock()
	if state.greeted || hello.Method == "" {
		return state, nil
	}
	response, err := r.greet(ctx, hello)
	if err != nil {
		return state, err
	}
	if response.Error != nil {
		return state, response.Error
	}
	state = s.current()
	for i, m := range standing {
		m.ID = ownID(i)
		_ = r.post(ctx, state, m, nil, func(wire.Message) {})
	}
	// This server need not have what the last one had.
	for _, list := range wire.Changing(wire.ObjectOf(response.Result).Get("capabilities")) {
		r.send(wire.Message{Method: list.Changed})
	}
	return state, nil
}

func (r *relay) greet(ctx context.Context, hello wire.Message) (response wire.Message, err error) {
	if err := r.post(ctx, sessionState{}, hello, nil, func(m wire.Message) { response = m }); err != nil || response.Error != nil {
		return response, err
	}
	s := &r.session
	state := sessionState{id: s.offered, revision: wire.ObjectOf(response.Result).Text("protocolVersion"), greeted: true}
	s.mu.Lock()
	s.state = state
	s.mu.Unlock()
	if state.id != "" {
		tried := make(chan struct{})
		go r.followStream(state, sync.OnceFunc(func() { close(tried) }))
		select { // so that nothing is sent on a stream that is not there yet
		case <-tried:
		case <-time.After(longestHold):
		}
	}
	return response, r.post(ctx, state, wire.Message{Method: wire.Initialized}, nil, nil)
}

// followStream passes on what belongs to no call, for as long as a session lasts.
func (r *relay) followStream(state sessionState, tried func()) {
	var events EventReader
	pause := backoff.Backoff{First: 50 * time.Millisecond, Longest: longestPause, ResetAfter: 5 * time.Second}
	for r.session.current() == state {
		request := r.request(r.lifetime, http.MethodGet, state, nil)
		if events.LastID != "" {
			request.Header.Set("Last-Event-ID", events.LastID)
		}
		response, err := r.do(request)
		tried()
		if err == nil {
			if IsEventStream(response) {
				_ = events.Read(response.Body, r.passNotices)
			}
			_ = response.Body.Close()
			switch response.StatusCode {
			case http.StatusOK, http.StatusConflict: // the server may not have noticed yet that the last stream ended
			case http.StatusNotFound:
				r.session.forget(state)
				_, _ = r.greeted(r.lifetime) // else the next request tries again
			default:
				return
			}
		}
		if !pause.Wait(r.lifetime, 0) {
			return
		}
	}
}

// passNotices gives the client what a session's stream carries, on which no response belongs.
func (r *relay) passNotices(event Event) bool {
	messages, _, _ := wire.Parse(event.Data)
	for _, message := range messages {
		if !message.IsResponse() {
			r.send(message)
		}
	}
	return true
}

func (r *relay) endSession() {
	state := r.session.current()
	r.session.forget(state)
	if state.id == "" {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(r.lifetime), longestHold)
	defer cancel()
	if response, err := r.do(r.request(ctx, http.MethodDelete, state, nil)); err == nil {
		_ = response.Body.Close()
	}
}
