package httpx

import (
	"encoding/json"
	"io"
	"net/http"
	"sync"
	"time"

	"perch/internal/watch"
)

// EventStream is the media type of server-sent events.
const EventStream = "text/event-stream"

// MarkEventStream sets the header of a response that is to carry events.
func MarkEventStream(header http.Header) {
	header.Set("Content-Type", EventStream)
	header.Set("Cache-Control", "no-store")
	header.Set("X-Accel-Buffering", "no") // Without it, a proxy such as nginx holds the events back.
}

// Events writes server-sent events. It sends the response's head with the
// first of them, so that an earlier failure can still have its own status.
type Events struct {
	w       http.ResponseWriter
	started bool

	mu        sync.Mutex
	committed bool
}

// NewEvents prepares w for a stream of events.
func NewEvents(w http.ResponseWriter) *Events { return &Events{w: w} }

// Started reports whether an event has been sent.
func (e *Events) Started() bool { return e.started }

// KeepAlive sends a comment at every interval, since clients give up on a long
// silence. stop ends that, and reports whether the response's head has gone out.
func (e *Events) KeepAlive(interval time.Duration) (stop func() (committed bool)) {
	stopSending := watch.Every(interval, func() { e.write(": waiting\n\n") })
	return func() bool {
		stopSending()
		return e.committed
	}
}

// Send sends v as JSON. An empty name makes an unnamed event.
func (e *Events) Send(name string, v any) {
	data, err := json.Marshal(v)
	if err != nil {
		panic(err) // Only perch's own types are sent.
	}
	e.SendText(name, string(data))
}

// SendText sends one line of text. A client that left is noticed through the
// request's context, so write errors are dropped.
func (e *Events) SendText(name, line string) {
	e.started = true
	if name != "" {
		name = "event: " + name + "\n"
	}
	e.write(name + "data: " + line + "\n\n")
}

func (e *Events) write(text string) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if !e.committed {
		e.committed = true
		MarkEventStream(e.w.Header())
	}
	_, _ = io.WriteString(e.w, text)
	_ = http.NewResponseController(e.w).Flush()
}

// WriteJSON answers a request with v.
func WriteJSON(w http.ResponseWriter, status int, v any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(v)
}
