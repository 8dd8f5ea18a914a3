// Package link is the client's end of a connection to one MCP server, over
// any transport and in any revision. It passes requests and results as raw JSON,
// and many callers share it.
package link

import (
	"context"
	"encoding/json"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"perch/internal/mcp/wire"
)

// Options say how a session meets its server.
type Options struct {
	// Revision is the only one to try, if it is set.
	Revision string
	// Notify gets the notifications that belong to no call, and every log
	// message, with whether a call's client got it. It must not block.
	Notify func(method string, params json.RawMessage, claimed bool)
	// Answer gets the server's questions that cannot be tied to one client.
	Answer wire.Answerer
}

// Greeting is what a server says of itself.
type Greeting struct {
	Revision     string          `json:"revision"`
	Capabilities json.RawMessage `json:"capabilities,omitempty"`
	Info         json.RawMessage `json:"info,omitempty"`
	Instructions string          `json:"instructions,omitempty"`
}

// IsModern reports whether the session is of the modern era.
func (g Greeting) IsModern() bool { return g.Revision == wire.Modern }

// Offers reports whether the server declared a capability, such as "tools" or "resources.subscribe".
func (g Greeting) Offers(capability string) bool {
	declared := wire.View(g.Capabilities).Get(capability)
	return declared.IsObject() || declared.Bool()
}

// carrier moves messages. Those that come back go to [Session.receive].
type carrier interface {
	// send may return before the response has come. c is the call that m makes, if any.
	send(ctx context.Context, m wire.Message, c *call) error
	close()
}

// Session is a connection that has been greeted. It is safe for concurrent use.
type Session struct {
	Greeting
	// Transport is "stdio", "http" or "sse".
	Transport string

	options  Options
	carrier  carrier
	lifetime context.Context
	end      context.CancelCauseFunc
	lastID   atomic.Int64
	// revisions are those that a modern server has named.
	revisions []string
	wantsLogs atomic.Bool
	// toolsExpire is nil for a server that tells when its tools change, or is too old to say how long they hold.
	toolsExpire atomic.Pointer[time.Time]

	mu    sync.Mutex
	calls map[string]*call // by id
	// withdrawn holds when each party last cancelled a call, on which the server may still be working.
	withdrawn map[string]time.Time
	questions map[string]context.CancelFunc // by the server's id
}

func newSession(transport string, options Options) *Session {
	s := &Session{
		Transport: transport, options: options,
		calls: map[string]*call{}, withdrawn: map[string]time.Time{}, questions: map[string]context.CancelFunc{},
	}
	s.lifetime, s.end = context.WithCancelCause(context.Background())
	return s
}

// ErrClosed is why a session ended that the server closed.
var ErrClosed = errors.New("it closed the connection")

// NotSentError reports a request on which the server has certainly not acted, so that it may be sent again.
type NotSentError struct{ Cause error }

func (e *NotSentError) Error() string { return e.Cause.Error() }
func (e *NotSentError) Unwrap() error { return e.Cause }

// Done is closed when the session has ended. Its calls then fail at once.
func (s *Session) Done() <-chan struct{} { return s.lifetime.Done() }

// Err says why the session ended, or is nil.
func (s *Session) Err() error { return context.Cause(s.lifetime) }

// Close ends the session, with the reason that its calls are given.
func (s *Session) Close(reason error) {
	s.end(reason)
	s.carrier.close()
}

// courtesyTime bounds a message that nobody waits for.
const courtesyTime = 5 * time.Second

// mention makes a request whose outcome changes nothing.
func (s *Session) mention(ctx context.Context, request Request) {
	ctx, cancel := context.WithTimeout(ctx, courtesyTime)
	defer cancel()
	_, _ = s.exchange(ctx, request)
}

// tell sends a notification or a response, for whose loss there is no remedy.
func (s *Session) tell(m wire.Message) {
	ctx, cancel := context.WithTimeout(s.lifetime, courtesyTime)
	defer cancel()
	_ = s.carrier.send(ctx, m, nil)
}
