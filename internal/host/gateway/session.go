package gateway

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"perch/internal/mcp/wire"
)

// session is a client of the first era, from its "initialize" on.
type session struct {
	id, name     string
	capabilities json.RawMessage
	// A session holds for one credential and one endpoint.
	access   *access
	server   string
	searches bool

	lifetime  context.Context
	end       context.CancelFunc
	lastUsed  time.Time // guarded by the lock of all sessions
	interests *interests
	endStream atomic.Pointer[context.CancelFunc]
	// running has each request's context.CancelCauseFunc, and asked each question's chan wire.Message, by their ids.
	running, asked sync.Map
}

// maxSessions bounds them, since many clients leave without a word. Age alone
// ends none: some clients never begin another.
const maxSessions = 4096

type sessions struct {
	mu   sync.Mutex
	byID map[string]*session
}

func (all *sessions) begin(c *client, changing []wire.List) *session {
	s := &session{
		id: rand.Text(), name: c.name, capabilities: slices.Clone(c.capabilities), access: c.access, server: c.server, searches: c.searches,
		lastUsed: time.Now(), interests: &interests{lists: changing, logs: true},
	}
	s.lifetime, s.end = context.WithCancel(c.access.lifetime)
	context.AfterFunc(s.lifetime, s.release)

	all.mu.Lock()
	defer all.mu.Unlock()
	if all.byID == nil {
		all.byID = map[string]*session{}
	}
	if len(all.byID) >= maxSessions {
		oldest := slices.MinFunc(slices.Collect(maps.Values(all.byID)), func(a, b *session) int { return a.lastUsed.Compare(b.lastUsed) })
		oldest.end()
		delete(all.byID, oldest.id)
	}
	all.byID[s.id] = s
	return s
}

func (all *sessions) find(id string) *session {
	all.mu.Lock()
	defer all.mu.Unlock()
	s := all.byID[id]
	if s != nil {
		s.lastUsed = time.Now()
	}
	return s
}

func (all *sessions) endEach(chosen func(*session) bool) {
	all.mu.Lock()
	defer all.mu.Unlock()
	for id, s := range all.byID {
		if chosen(s) {
			s.end()
			delete(all.byID, id)
		}
	}
}

func (s *session) release() {
	for _, cancel := range s.running.Range {
		(*cancel.(*context.CancelCauseFunc))(context.Canceled)
	}
	s.interests.unsubscribeAll()
}

// errWithdrawn is the cause of a request that its client cancelled, and that gets no answer.
var errWithdrawn = errors.New("the client cancelled it")

// track makes a request one that the client can cancel, until done is called.
func (s *session) track(ctx context.Context, id json.RawMessage) (_ context.Context, done func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	s.running.Store(string(id), &cancel)
	return ctx, func() {
		s.running.CompareAndDelete(string(id), &cancel)
		cancel(nil)
	}
}

// take gets the client's notifications, and its answers to questions.
func (s *session) take(m wire.Message) {
	if m.IsResponse() {
		if waiting, found := s.asked.LoadAndDelete(string(m.ID)); found {
			waiting.(chan wire.Message) <- m
		}
	} else if m.Method == wire.Cancelled {
		if cancel, found := s.running.Load(string(wire.ObjectOf(m.Params).Get("requestId"))); found {
			(*cancel.(*context.CancelCauseFunc))(errWithdrawn)
		}
	}
}

var errCannotAsk = errors.New("the client cannot be asked")

// ask puts a server's question to the client, on the stream of the call that led to it.
func (s *session) ask(ctx context.Context, out *outbox, method string, params json.RawMessage) (json.RawMessage, error) {
	id, answered := wire.Encode("perch-"+rand.Text()), make(chan wire.Message, 1)
	s.asked.Store(string(id), answered)
	defer s.asked.Delete(string(id))
	if !out.push(wire.Message{ID: id, Method: method, Params: params}) {
		return nil, errCannotAsk
	}
	select {
	case answer := <-answered:
		return answer.Outcome()
	case <-ctx.Done():
		out.push(wire.Message{Method: wire.Cancelled, Params: wire.Object{}.With("requestId", id).JSON()})
		return nil, context.Cause(ctx)
	}
}
