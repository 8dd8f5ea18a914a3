package testkit

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/tidwall/gjson"
)

// Brain is an OpenAI-compatible server that follows a script. The last message
// says what it does:
//
//	call NAME JSON   calls that tool
//	hang TEXT        says TEXT, and then nothing until the client leaves or Release is called
//	a tool's result  is answered with "The tool said: " and that result
//	anything else    is repeated word by word
type Brain struct {
	URL string

	released chan struct{}
	mu       sync.Mutex
	requests []gjson.Result
}

// NewBrain starts a brain.
func NewBrain(t testing.TB) *Brain {
	t.Helper()
	b := &Brain{released: make(chan struct{})}
	server := httptest.NewServer(b)
	t.Cleanup(func() { server.CloseClientConnections(); server.Close() })
	b.URL = server.URL + "/v1"
	return b
}

// Config is the part of a config.yaml that routes chat to the brain.
func (b *Brain) Config() string {
	return fmt.Sprintf("llm: {routing: {chat: 'script:m'}, backends: {script: {http: %q}}}\n", b.URL)
}

// Release lets one hanging answer end with " released".
func (b *Brain) Release() { b.released <- struct{}{} }

// Requests returns the bodies that the brain has received.
func (b *Brain) Requests() []gjson.Result {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.requests
}

func (b *Brain) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Method == http.MethodGet {
		_, _ = io.WriteString(w, `{"data":[{"id":"text-embed"},{"id":"tiny:1b"},{"id":"large:70b"}]}`)
		return
	}
	body, _ := io.ReadAll(r.Body)
	request := gjson.ParseBytes(body)
	b.mu.Lock()
	b.requests = append(b.requests, request)
	callID := fmt.Sprint("call_", len(b.requests))
	b.mu.Unlock()

	w.Header().Set("Content-Type", "text/event-stream")
	send := func(delta, finish string) {
		_, _ = fmt.Fprintf(w, "data: {\"choices\":[{\"index\":0,\"delta\":%s,\"finish_reason\":%s}]}\n\n", delta, finish)
		_ = http.NewResponseController(w).Flush()
	}
	say := func(text string) {
		for word := range strings.SplitAfterSeq(text, " ") {
			send(JSON(map[string]string{"content": word}), "null")
		}
	}
	last := request.Get("messages.@reverse.0")
	text := last.Get("content").Str
	switch verb, rest, _ := strings.Cut(text, " "); {
	case last.Get("role").Str == "tool":
		say("The tool said: " + text)
	case verb == "call":
		name, arguments, _ := strings.Cut(rest, " ")
		send(fmt.Sprintf(`{"tool_calls":[{"index":0,"id":%q,"function":{"name":%s,"arguments":%s}}]}`, callID, JSON(name), JSON(arguments)), "null")
	case verb == "hang":
		say(rest)
		select {
		case <-b.released:
			say(" released")
		case <-r.Context().Done():
		}
	default:
		say(text)
	}
	send("{}", `"stop"`)
	_, _ = io.WriteString(w, "data: [DONE]\n\n")
}
