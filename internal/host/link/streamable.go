package link

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync/atomic"
	"time"

	"perch/internal/httpx"
	"perch/internal/mcp/wire"
)

// streamable is Streamable HTTP: each message is a POST, and its answer comes whole or as events.
type streamable struct {
	session *Session
	client  *http.Client
	address string
	id      atomic.Pointer[string] // the server's name for the session
}

func newStreamable(client *http.Client, address string, options Options) (*Session, *streamable) {
	s := newSession("http", options)
	posts := &streamable{session: s, client: client, address: address}
	s.carrier = posts
	return s, posts
}

var errSessionLost = errors.New("it has forgotten the session")

func (t *streamable) request(ctx context.Context, method string, body []byte) (*http.Request, error) {
	request, err := http.NewRequestWithContext(ctx, method, t.address, bytes.NewReader(body))
	if err != nil {
		return nil, errors.New("its url is not valid; mend it in config.yaml")
	}
	request.Header.Set("Accept", httpx.EventStream)
	if body != nil {
		request.Header.Set("Accept", "application/json, "+httpx.EventStream)
		request.Header.Set("Content-Type", "application/json")
	}
	if t.session.Revision != "" {
		request.Header.Set(wire.HeaderRevision, t.session.Revision)
	}
	if id := t.id.Load(); id != nil {
		request.Header.Set(wire.HeaderSession, *id)
	}
	return request, nil
}

func (t *streamable) send(ctx context.Context, m wire.Message, c *call) error {
	// The request outlives ctx by a moment once it is answered, so that its connection can serve the next.
	sending, cancel := context.WithCancel(t.session.lifetime)
	defer context.AfterFunc(ctx, cancel)()
	body, err := t.post(sending, m, c)
	if body == nil {
		cancel()
		return err
	}
	go func() {
		defer cancel()
		defer time.AfterFunc(time.Second, cancel).Stop()
		_, _ = io.Copy(io.Discard, body)
		_ = body.Close()
	}()
	return err
}

// post returns once c is answered, with what is left of the stream that answered it.
func (t *streamable) post(ctx context.Context, m wire.Message, c *call) (rest io.ReadCloser, err error) {
	request, err := t.request(ctx, http.MethodPost, m.Line())
	if err != nil {
		return nil, err
	}
	if c != nil && t.session.IsModern() {
		wire.SetMirrors(request.Header, c.Method, c.Params, c.Mirrors)
	}
	response, err := t.session.do(t.client, request)
	if err != nil {
		return nil, err
	}
	if id := response.Header.Get(wire.HeaderSession); m.Method == wire.Initialize && id != "" {
		t.id.Store(&id)
	}
	if c != nil && httpx.IsEventStream(response) {
		return t.follow(ctx, response.Body, c)
	}
	defer response.Body.Close()
	switch {
	case response.StatusCode >= http.StatusMultipleChoices:
		return nil, t.refusal(response)
	case c == nil || response.StatusCode == http.StatusAccepted: // an answer may come on the session's stream
		return nil, nil
	}
	body, err := wire.ReadBody(response.Body, response.ContentLength)
	if err != nil {
		return nil, fmt.Errorf("its answer cannot be read: %w", err)
	}
	messages, _, malformed := wire.Parse(body)
	for _, message := range messages {
		t.session.receive(message, c)
	}
	switch {
	case len(c.reply) > 0:
		return nil, nil
	case malformed != nil && wire.TooDeep(body):
		return nil, wire.ErrTooDeep
	default:
		return nil, &statusError{response.StatusCode, "with no answer of MCP"}
	}
}

// refusal ends the session if the server no longer knows it. By the protocol it
// then says 404, but many say 400, and name the session.
func (t *streamable) refusal(response *http.Response) error {
	err := refusalIn(response)
	namesSession := bytes.Contains(bytes.ToLower([]byte(err.Error())), []byte("session"))
	if t.id.Load() != nil && (response.StatusCode == http.StatusNotFound || response.StatusCode == http.StatusBadRequest && namesSession) {
		t.id.Store(nil)
		t.session.end(errSessionLost)
		return &NotSentError{errSessionLost}
	}
	return err
}

func (t *streamable) close() {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	if request, err := t.request(ctx, http.MethodDelete, nil); err == nil && t.id.Swap(nil) != nil {
		if response, err := t.client.Do(request); err == nil {
			_ = response.Body.Close()
		}
	}
}
