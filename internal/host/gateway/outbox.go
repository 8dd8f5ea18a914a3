package gateway

import (
	"bytes"
	"encoding/json"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	"perch/internal/httpx"
	"perch/internal/mcp/wire"
)

const (
	// silence is how long a client hears nothing, since some give up on a quiet connection.
	silence = 15 * time.Second
	// stall is how long a client may take over one message before it is dropped.
	stall = 30 * time.Second
	// Past maxQueued bytes that a client has not read, notifications for it are dropped.
	maxQueued = 4 << 20
)

// outbox is the response to one HTTP request. That is plain JSON, unless something must
// go out before the answer. Those who push never wait for the client.
type outbox struct {
	w       http.ResponseWriter
	streams bool // the client takes events
	// broken is closed when the client has stopped reading.
	broken chan struct{}

	mu        sync.Mutex
	heartbeat *time.Timer
	queue     [][]byte
	queued    int
	opened    bool
	closed    bool
	// writing is set while a goroutine empties the queue, and closed by it.
	writing chan struct{}
}

func newOutbox(w http.ResponseWriter, accept string) *outbox {
	o := &outbox{w: w, streams: strings.Contains(accept, httpx.EventStream), broken: make(chan struct{})}
	if o.streams {
		o.mu.Lock()
		defer o.mu.Unlock()
		o.heartbeat = time.AfterFunc(silence, o.open)
	}
	return o
}

// open makes the response a stream, and sends a comment.
func (o *outbox) open() { o.enqueue([]byte(":\n\n"), false) }

// push sends a message ahead of the answer, and reports whether it can.
func (o *outbox) push(m wire.Message) bool {
	return o.streams && o.enqueue(event(m.Line()), m.IsRequest())
}

func event(line []byte) []byte {
	return bytes.Join([][]byte{[]byte("event: message\ndata: "), line, {'\n'}}, nil)
}

func (o *outbox) enqueue(data []byte, essential bool) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.closed || o.queued > maxQueued && !essential {
		return false
	}
	if !o.opened {
		o.opened = true
		httpx.MarkEventStream(o.w.Header())
	}
	o.heartbeat.Reset(silence)
	o.queue = append(o.queue, data)
	o.queued += len(data)
	if o.writing == nil {
		o.writing = make(chan struct{})
		go o.write()
	}
	return true
}

func (o *outbox) write() {
	for batch := o.take(); len(batch) > 0; batch = o.take() {
		if writeParts(o.w, batch...) != nil || http.NewResponseController(o.w).Flush() != nil {
			o.mu.Lock()
			o.closed, o.queue = true, nil
			o.mu.Unlock()
			close(o.broken)
		}
	}
}

// take empties the queue. Once that has nothing, the writing is over.
func (o *outbox) take() (batch [][]byte) {
	o.mu.Lock()
	defer o.mu.Unlock()
	batch = o.queue
	o.queue, o.queued = nil, 0
	if len(batch) == 0 {
		close(o.writing)
		o.writing = nil
	}
	return batch
}

// close waits until all is written, and reports whether the response is a stream.
func (o *outbox) close() (opened bool) {
	o.mu.Lock()
	writing, opened := o.writing, o.opened
	o.closed = true
	if o.heartbeat != nil {
		o.heartbeat.Stop()
	}
	o.mu.Unlock()
	if writing != nil {
		<-writing
	}
	return opened
}

// finish sends the answer. A response without an id stands for none, as a cancelled request gets.
func (o *outbox) finish(status int, response wire.Message) {
	switch opened := o.close(); {
	case response.ID == nil && !opened:
		httpx.MarkEventStream(o.w.Header())
	case response.ID == nil:
	case opened:
		_ = writeParts(o.w, event(response.Line()))
	default:
		writeMessage(o.w, status, response)
	}
}

func (o *outbox) finishBatch(responses []wire.Message) {
	var lines []json.RawMessage
	for _, response := range responses {
		if response.ID != nil {
			lines = append(lines, response.Line())
		}
	}
	switch opened := o.close(); {
	case opened:
		for _, line := range lines {
			_ = writeParts(o.w, event(line))
		}
	case lines == nil:
		httpx.MarkEventStream(o.w.Header())
	default:
		o.w.Header().Set("Content-Type", "application/json")
		_ = writeParts(o.w, wire.Array(lines))
	}
}

func writeMessage(w http.ResponseWriter, status int, m wire.Message) {
	head, payload, tail := m.Parts()
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Content-Length", strconv.Itoa(len(head)+len(payload)+len(tail)))
	w.WriteHeader(status)
	_ = writeParts(w, head, payload, tail)
}

func writeParts(w http.ResponseWriter, parts ...[]byte) error {
	if err := http.NewResponseController(w).SetWriteDeadline(time.Now().Add(stall)); err != nil {
		return err
	}
	for _, part := range parts {
		if _, err := w.Write(part); err != nil {
			return err
		}
	}
	return nil
}

// setHeader has no effect once the response has become a stream.
func (o *outbox) setHeader(name, value string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if !o.opened {
		o.w.Header().Set(name, value)
	}
}
