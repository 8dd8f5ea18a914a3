package httpx

import (
	"context"
	"io"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"perch/internal/mcp/wire"
)

// Bridge offers a Streamable HTTP server to a client that speaks stdio. Messages
// pass as raw JSON and side by side, so a cancel or a ping overtakes a long
// call. The client need not know when the server restarts: the bridge greets
// the new one, and repeats the client's subscriptions.
type Bridge struct {
	// Client reaches the server. The client's own messages are POSTs; while a server
	// with sessions is away, the bridge also tries a GET every two seconds.
	Client *http.Client
	URL    string
	// Header is added to every request.
	Header http.Header
	// Absent, if set, answers a request that the server could not be given.
	Absent func(request wire.Message, cause error) wire.Message
	// Ordered holds each message back until the server has taken the one
	// before. Such a server honours [PrefersProcessing].
	Ordered bool
	// Drain is how long the calls in flight have to answer after stdin ends.
	Drain time.Duration
}

// PrefersProcessing reports whether a client wants the status 102 once its
// request is taken, unless the answer itself is about to follow.
func PrefersProcessing(r *http.Request) bool { return r.Header.Get("Prefer") == "processing" }

const (
	// lastWords is how long a cancelled call may still be answered.
	lastWords = 5 * time.Second
	// longestHold bounds the wait for a server to take a message.
	longestHold = time.Second
	// longestPause is how soon a server that is back is noticed.
	longestPause = 2 * time.Second
)

// relay is a running bridge.
type relay struct {
	Bridge
	lifetime   context.Context
	session    bridgeSession
	mirrors    sync.Map // by the name of a tool, its []wire.Mirror
	unanswered sync.WaitGroup
	background sync.WaitGroup

	writing sync.Mutex
	stdout  io.Writer

	mu    sync.Mutex
	calls map[string]*bridgedCall // by id
}

type bridgedCall struct {
	cancel context.CancelFunc
	// withdrawn says that the client has cancelled it, and is owed no answer.
	withdrawn atomic.Bool
}

// Run relays until stdin ends and the calls in flight have answered, or until ctx ends.
func (b Bridge) Run(ctx context.Context, stdin io.Reader, stdout io.Writer) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	r := &relay{Bridge: b, lifetime: ctx, stdout: stdout, calls: map[string]*bridgedCall{}}
	go func() {
		defer stop()
		readClient(stdin, r.send, r.receive)
		defer time.AfterFunc(b.Drain, stop).Stop()
		r.unanswered.Wait()
	}()
	<-ctx.Done()
	r.endSession()
}

func (r *relay) write(line []byte) {
	r.writing.Lock()
	defer r.writing.Unlock()
	_, _ = r.stdout.Write(line) // a client that has left closes stdin too
}

func (r *relay) send(m wire.Message) { r.write(m.Line()) }

func (r *relay) receive(messages []wire.Message, batch bool) {
	if !batch {
		r.pass(messages[0], &r.unanswered, r.write)
		return
	}
	answers := make([][]byte, len(messages))
	var answering sync.WaitGroup
	for i, message := range messages {
		r.pass(message, &answering, func(answer []byte) { answers[i] = answer })
	}
	r.unanswered.Go(func() {
		answering.Wait()
		if line := batchLine(answers); line != nil {
			r.write(line)
		}
	})
}

// pass returns when the next message may follow this one.
func (r *relay) pass(m wire.Message, answering *sync.WaitGroup, answer func(line []byte)) {
	switch {
	case m.Method == wire.Initialize && m.IsRequest():
		answer(r.initialize(m).Line())
	case m.IsRequest():
		r.call(m, answering, answer)
	case m.Method == wire.Cancelled:
		r.cancel(m)
	case m.Method == wire.Initialized: // the bridge has said so itself
	default:
		r.tell(m)
	}
}

func (r *relay) call(m wire.Message, answering *sync.WaitGroup, answer func(line []byte)) {
	ctx, cancel := context.WithCancel(r.lifetime)
	c := &bridgedCall{cancel: cancel}
	r.mu.Lock()
	_, repeated := r.calls[string(m.ID)]
	if !repeated {
		r.calls[string(m.ID)] = c
	}
	r.mu.Unlock()
	if repeated {
		cancel()
		answer(invalidRequest(m.ID, stillRunning).Line())
		return
	}
	taken := make(chan struct{})
	markTaken := sync.OnceFunc(func() { close(taken) })
	if m.Method == wire.Listen { // is answered only when the connection ends
		answering = &r.background
	}
	answering.Go(func() {
		defer cancel()
		defer markTaken()
		r.exchange(ctx, m, markTaken, func(response wire.Message) {
			r.mu.Lock()
			delete(r.calls, string(m.ID))
			r.mu.Unlock()
			// What came of a cancelled call is worth telling, but not that its answer failed to come.
			if ctx.Err() == nil && (response.Error == nil || !c.withdrawn.Load()) {
				answer(response.Line())
			}
		})
	})
	if r.Ordered {
		select {
		case <-taken:
		case <-time.After(longestHold):
		}
	}
}

// cancel ends a call's request, which is all that a server without sessions can
// go by. One with sessions is told, and has a moment to say what came of the call.
func (r *relay) cancel(m wire.Message) {
	r.mu.Lock()
	c := r.calls[string(wire.ObjectOf(m.Params).Get("requestId"))]
	r.mu.Unlock()
	switch {
	case c == nil:
	case r.session.current().id == "":
		c.cancel()
	default:
		c.withdrawn.Store(true)
		time.AfterFunc(lastWords, c.cancel)
		r.tell(m)
	}
}

// tell sends a notification or a response. Neither means anything to a later server.
func (r *relay) tell(m wire.Message) {
	ctx, cancel := context.WithTimeout(r.lifetime, lastWords)
	defer cancel()
	_ = r.post(ctx, r.session.current(), m, nil, nil)
}
