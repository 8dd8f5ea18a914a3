package transport

import (
	"encoding/json"
	"fmt"
	"net/http"
)

// Events writes server-sent events. It sends the response's head with the
// first of them, so that an earlier failure can still have its own status.
type Events struct {
	w       http.ResponseWriter
	started bool
}

// NewEvents prepares w for a stream of events.
func NewEvents(w http.ResponseWriter) *Events { return &Events{w: w} }

// Started reports whether anything has been sent.
func (e *Events) Started() bool { return e.started }

// Send sends v as JSON. An empty name makes an unnamed event.
func (e *Events) Send(name string, v any) {
	data, err := json.Marshal(v)
	if err != nil {
		panic(err) // only perch's own types are sent
	}
	e.SendText(name, string(data))
}

// SendText sends one line of text. A client that left is noticed through the
// request's context, so write errors are dropped.
func (e *Events) SendText(name, line string) {
	if !e.started {
		e.started = true
		e.w.Header().Set("Content-Type", "text/event-stream")
		e.w.Header().Set("Cache-Control", "no-store")
	}
	if name != "" {
		_, _ = fmt.Fprintf(e.w, "event: %s\n", name)
	}
	_, _ = fmt.Fprintf(e.w, "data: %s\n\n", line)
	_ = http.NewResponseController(e.w).Flush()
}

// WriteJSON answers a request with v.
func WriteJSON(w http.ResponseWriter, status int, v any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(v)
}
