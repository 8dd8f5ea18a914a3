package client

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

var errNotSSE = errors.New("it does not speak HTTP+SSE")

// connectSSE speaks the HTTP+SSE of revision 2024-11-05: one stream carries all that the
// server sends, and its first event names where to post. No reply to a post holds an answer.
func connectSSE(ctx context.Context, web *http.Client, address string, options Options) (_ *Client, err error) {
	c := newClient("sse", options)
	posts := &Streamable{HTTP: web, sessionInURL: true, Lifetime: c.lifetime, Lost: c.end}
	c.send = func(ctx context.Context, m wire.Message, _ *call) error { return posts.Send(ctx, Post{Message: m}) }
	defer func() {
		if err != nil {
			c.Close(err)
		}
	}()
	endpoints := make(chan string, 1)
	go func() { c.end(c.readSSE(&Streamable{HTTP: web, URL: address, Lost: c.end}, endpoints)) }()
	select {
	case named := <-endpoints:
		if posts.URL, err = resolveEndpoint(address, named); err != nil {
			return nil, err
		}
		return c, c.initialize(ctx)
	case <-c.Done():
		return nil, c.Err()
	case <-time.After(2 * probeTimeout):
		return nil, errNotSSE
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

// readSSE returns why the stream ended.
func (c *Client) readSSE(from *Streamable, endpoints chan<- string) error {
	stream, err := from.openStream(c.lifetime, "")
	if _, refused := errors.AsType[*StatusError](err); refused {
		return errNotSSE
	} else if err != nil {
		return err
	}
	defer stream.Close()
	why := errNotSSE
	for event := range new(wire.EventReader).Events(stream) {
		if event.Name == "endpoint" && errors.Is(why, errNotSSE) {
			why = ErrClosed
			endpoints <- string(bytes.TrimSpace(event.Data))
		}
		if event.Err != nil {
			c.failPastLimit(event.Err)
		}
		for _, m := range event.Messages() {
			c.receive(m, nil)
		}
	}
	return why
}

// resolveEndpoint refuses another origin, which would get the messages that are meant for this server.
func resolveEndpoint(address, endpoint string) (string, error) {
	base, _ := url.Parse(address) // It is valid, since a request went there.
	resolved, err := base.Parse(endpoint)
	if err != nil || !httpx.SameOrigin(resolved, base) {
		return "", errors.New("it names an endpoint on another origin than its url's, which perch does not follow")
	}
	return resolved.String(), nil
}
