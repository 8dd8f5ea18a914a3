package llmtest

import (
	"encoding/base64"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	kit "perch/internal/testkit"

	"perch/internal/llm"
	"perch/internal/llm/remote"
)

// Asking is a request with a system text, and one message of the user.
func Asking(text string) llm.Request {
	return llm.Request{System: "Be brief.", Messages: []llm.Message{{Role: llm.User, Text: text}}}
}

// Pixel is the images of a message that has one.
func Pixel(t testing.TB) []llm.Image {
	data, _ := base64.StdEncoding.DecodeString(kit.Pixel)
	image, err := llm.NewImage(data)
	kit.Must(t, err)
	return []llm.Image{image}
}

// Heard gathers the events of a reply.
type Heard struct {
	Text, Reasoning, Notices string
	Steps                    []llm.Message
}

// Emit takes an event.
func (h *Heard) Emit(event llm.Event) {
	if event.Retract {
		h.Text = ""
	}
	h.Text += event.Text
	h.Reasoning += event.Reasoning
	h.Notices += event.Wait + event.Notice
	if event.Step != nil {
		h.Steps = append(h.Steps, *event.Step)
	}
}

// Calls writes out the names and arguments of a reply's calls, and checks that each has an id of its own.
func Calls(t testing.TB, reply llm.Reply) (calls string) {
	t.Helper()
	ids := map[string]bool{"": true}
	for _, call := range reply.Calls {
		calls += call.Name + call.Arguments
		if ids[call.ID] {
			t.Errorf("the id %q is no use in %+v", call.ID, reply.Calls)
		}
		ids[call.ID] = true
	}
	return calls
}

// Serve returns the endpoint "work" of a server at which each handler answers one request, and the last all further ones.
func Serve(t testing.TB, handlers ...http.HandlerFunc) remote.Endpoint {
	var served atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		handlers[min(int(served.Add(1)), len(handlers))-1](w, r)
	}))
	t.Cleanup(server.Close)
	return remote.Endpoint{Name: "work", URL: server.URL, Model: "m"}
}

// Respond is a handler with a fixed answer. header has names and values by turns.
func Respond(status int, body string, header ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		for pair := range slices.Chunk(header, 2) {
			w.Header().Set(pair[0], pair[1])
		}
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}
}

// Events is a handler that sends each of all as the data of an event.
func Events(all ...string) http.HandlerFunc {
	return Respond(http.StatusOK, "event: x\r\ndata: "+strings.Join(all, "\r\n\r\nevent: x\r\ndata: ")+"\r\n\r\n")
}

// Recording appends each request's body to bodies.
func Recording(bodies *[]string, next http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		*bodies = append(*bodies, string(body))
		next(w, r)
	}
}
