package server

import (
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	"perch/internal/httpx"
	"perch/internal/mcp/wire"
)

const (
	// writeTimeout is how long a client may take to read one message before it is dropped.
	writeTimeout = 30 * time.Second
	// Past maxQueued bytes that a client has not read, notifications for it are dropped.
	maxQueued = 4 << 20
)

// responseWriter writes the response to one HTTP request. That is plain JSON, unless a
// message must go out before the answer, which makes it a stream of events.
// Events are queued, so that a slow client never holds up the server that sends them.
type responseWriter struct {
	w       http.ResponseWriter
	streams bool // The client accepts events.
	// onBreak is called when the client has stopped reading.
	onBreak func()

	mu              sync.Mutex
	wantsProcessing bool
	heartbeat       *time.Timer
	interval        time.Duration
	queue           [][]byte
	queued          int
	opened, closed  bool
	// flushing says that a goroutine is emptying the queue, and flusher waits for it.
	flushing bool
	flusher  sync.WaitGroup
}

func newResponseWriter(w http.ResponseWriter, r *http.Request, onBreak func()) *responseWriter {
	return &responseWriter{
		w: w, onBreak: onBreak,
		streams:         strings.Contains(r.Header.Get("Accept"), httpx.EventStream),
		wantsProcessing: r.Header.Get(wire.HeaderPrefer) == wire.PreferProcessing,
	}
}

// keepAlive sends a comment after each silence of this length, unless that is zero.
func (o *responseWriter) keepAlive(interval time.Duration) {
	if o.streams && interval > 0 {
		o.mu.Lock()
		defer o.mu.Unlock()
		o.interval, o.heartbeat = interval, time.AfterFunc(interval, o.sendComment)
	}
}

func (o *responseWriter) sendComment() { o.enqueue([]byte(":\n\n"), false) }

func (o *responseWriter) send(m wire.Message) bool {
	return o.streams && o.enqueue(m.AsEvent(), m.IsRequest())
}

func (o *responseWriter) accept() {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.wantsProcessing && !o.opened && !o.closed {
		o.wantsProcessing = false
		o.w.WriteHeader(http.StatusProcessing)
	}
}

// setHeader has no effect once the response has become a stream.
func (o *responseWriter) setHeader(name, value string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if !o.opened {
		o.w.Header().Set(name, value)
	}
}

func (o *responseWriter) enqueue(event []byte, essential bool) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.closed || o.queued > maxQueued && !essential {
		return false
	}
	if !o.opened {
		o.opened = true
		httpx.MarkEventStream(o.w.Header())
	}
	if o.heartbeat != nil {
		o.heartbeat.Reset(o.interval)
	}
	o.queue = append(o.queue, event)
	o.queued += len(event)
	if !o.flushing {
		o.flushing = true
		o.flusher.Go(o.flush)
	}
	return true
}

func (o *responseWriter) flush() {
	for {
		o.mu.Lock()
		events := o.queue
		o.queue, o.queued, o.flushing = nil, 0, len(events) > 0
		o.mu.Unlock()
		if len(events) == 0 {
			return
		}
		if write(o.w, events...) != nil || http.NewResponseController(o.w).Flush() != nil {
			o.mu.Lock()
			o.closed, o.queue = true, nil
			o.mu.Unlock()
			o.onBreak()
		}
	}
}

// close waits until the queue is written, and reports whether the response is a stream.
func (o *responseWriter) close() (opened bool) {
	o.mu.Lock()
	o.closed, opened = true, o.opened
	if o.heartbeat != nil {
		o.heartbeat.Stop()
	}
	o.mu.Unlock()
	o.flusher.Wait()
	return opened
}

func (o *responseWriter) finish(response wire.Message, status int) {
	if o.close() || !isAnswer(response) {
		o.finishStream(response)
	} else {
		writeMessage(o.w, status, response)
	}
}

func (o *responseWriter) finishBatch(responses []wire.Message) {
	if answers := joinBatch(responses); o.close() || answers == nil {
		o.finishStream(responses...)
	} else {
		writeJSON(o.w, http.StatusOK, answers)
	}
}

// finishStream sends the answers as events. If all requests were cancelled, the stream ends without any.
func (o *responseWriter) finishStream(responses ...wire.Message) {
	httpx.MarkEventStream(o.w.Header())
	for _, response := range responses {
		if isAnswer(response) {
			_ = write(o.w, response.AsEvent())
		}
	}
}

func writeMessage(w http.ResponseWriter, status int, m wire.Message) {
	head, payload, tail := m.Parts()
	writeJSON(w, status, head, payload, tail)
}

func writeJSON(w http.ResponseWriter, status int, parts ...[]byte) {
	size := 0
	for _, part := range parts {
		size += len(part)
	}
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Content-Length", strconv.Itoa(size))
	w.WriteHeader(status)
	_ = write(w, parts...)
}

func write(w http.ResponseWriter, parts ...[]byte) error {
	_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(writeTimeout)) // On a broken connection, the write fails too.
	for _, part := range parts {
		if _, err := w.Write(part); err != nil {
			return err
		}
	}
	return nil
}
