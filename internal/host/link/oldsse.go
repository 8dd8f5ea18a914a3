package link

import (
	"bytes"
	"context"
	"errors"
	"net/http"
	"net/url"
	"time"

	"perch/internal/httpx"
	"perch/internal/mcp/wire"
)

// oldSSE is the HTTP+SSE of revision 2024-11-05: one stream carries all that the
// server sends, and its first event names where to post.
type oldSSE struct {
	session  *Session
	client   *http.Client
	endpoint string
}

var errNotOldSSE = errors.New("it does not speak HTTP+SSE")

func overOldSSE(ctx context.Context, client *http.Client, address string, options Options) (_ *Session, err error) {
	s := newSession("sse", options)
	posts := &oldSSE{session: s, client: client}
	s.carrier = posts
	defer func() {
		if err != nil {
			s.Close(err)
		}
	}()
	endpoints := make(chan string, 1)
	go func() { s.end(posts.read(address, endpoints)) }()
	select {
	case named := <-endpoints:
		if posts.endpoint, err = sameOrigin(address, named); err != nil {
			return nil, err
		}
		return s, s.initialize(ctx)
	case <-s.Done():
		return nil, s.Err()
	case <-time.After(2 * probeTime):
		return nil, errNotOldSSE
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

// read returns why the stream ended.
func (t *oldSSE) read(address string, endpoints chan<- string) error {
	request, err := http.NewRequestWithContext(t.session.lifetime, http.MethodGet, address, nil)
	if err != nil {
		return errNotOldSSE
	}
	request.Header.Set("Accept", httpx.EventStream)
	response, err := t.session.do(t.client, request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if !httpx.IsEventStream(response) {
		return errNotOldSSE
	}
	why := errNotOldSSE
	_ = new(httpx.EventReader).Read(response.Body, func(event httpx.Event) bool {
		if event.Name == "endpoint" && errors.Is(why, errNotOldSSE) {
			why = ErrClosed
			endpoints <- string(bytes.TrimSpace(event.Data))
		}
		if failure, found := event.Failure(); found {
			t.session.receive(failure, nil)
		}
		t.session.receiveEvent(event, nil)
		return true
	})
	return why
}

// sameOrigin resolves the endpoint. On another origin it would get what was meant for this server.
func sameOrigin(address, endpoint string) (string, error) {
	base, _ := url.Parse(address) // a request went there
	resolved, err := base.Parse(endpoint)
	if err != nil || resolved.Scheme != base.Scheme || resolved.Host != base.Host {
		return "", errors.New("it names an endpoint on another origin than its url's, which perch does not follow")
	}
	return resolved.String(), nil
}

func (t *oldSSE) send(ctx context.Context, m wire.Message, _ *call) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, t.endpoint, bytes.NewReader(m.Line()))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := t.session.do(t.client, request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	switch {
	case response.StatusCode == http.StatusNotFound:
		t.session.end(errSessionLost)
		return &NotSentError{errSessionLost}
	case response.StatusCode >= http.StatusMultipleChoices:
		return refusalIn(response)
	default:
		return nil
	}
}

func (*oldSSE) close() {}
