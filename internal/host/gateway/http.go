package gateway

import (
	"context"
	"errors"
	"net/http"
	"strconv"
	"sync"

	"perch/internal/httpx"
	"perch/internal/mcp/wire"
)

// serve answers one HTTP request. checksHeaders is false for the bridge, which cannot know a tool's schema.
func (g *Gateway) serve(w http.ResponseWriter, r *http.Request, allowed *access, checksHeaders bool) {
	g.refresh()
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	defer context.AfterFunc(allowed.lifetime, cancel)()

	c := &client{gateway: g, access: allowed, server: r.PathValue("server"), party: r.Header.Get(wire.HeaderParty)}
	if r.URL.RawQuery != "" {
		c.searches, _ = strconv.ParseBool(r.URL.Query().Get("search"))
	}
	if checksHeaders {
		c.header = r.Header
	}
	revision := r.Header.Get(wire.HeaderRevision)
	if id := r.Header.Get(wire.HeaderSession); id != "" && revision != wire.Modern {
		c.session = g.sessions.find(id)
		if c.session == nil || c.session.access != allowed || c.session.server != c.server || c.session.searches != c.searches {
			refuse(w, http.StatusNotFound, "the session has ended; send initialize again")
			return
		}
	}
	switch err := wire.CheckRevision(revision); {
	case r.Method == http.MethodPost:
		c.post(ctx, w, r, revision)
	case err != nil:
		writeMessage(w, http.StatusBadRequest, wire.Response(nil, nil, err))
	case r.Method == http.MethodGet && c.session != nil:
		c.stream(ctx, w)
	case r.Method == http.MethodDelete && c.session != nil:
		g.sessions.endEach(func(s *session) bool { return s == c.session })
		w.WriteHeader(http.StatusOK)
	default:
		w.Header().Set("Allow", http.MethodPost)
		refuse(w, http.StatusMethodNotAllowed, "this is an MCP endpoint; outside a session it takes only POST")
	}
}

func (c *client) post(ctx context.Context, w http.ResponseWriter, r *http.Request, revision string) {
	body, err := wire.ReadBody(r.Body, r.ContentLength)
	if errors.Is(err, wire.ErrTooLarge) {
		refuse(w, http.StatusRequestEntityTooLarge, err.Error())
		return
	}
	messages, batch, malformed := wire.Parse(body)
	if malformed != nil {
		writeMessage(w, http.StatusBadRequest, wire.Response(nil, nil, malformed))
		return
	}
	// A request is refused later, under its own id.
	if err := wire.CheckRevision(revision); err != nil && !messages[0].IsRequest() {
		writeMessage(w, http.StatusBadRequest, wire.Response(nil, nil, err))
		return
	}
	requests := messages[:0]
	for _, m := range messages {
		if m.IsRequest() {
			requests = append(requests, m)
		} else if c.session != nil {
			c.session.take(m)
		}
	}
	if len(requests) == 0 {
		w.WriteHeader(http.StatusAccepted)
		return
	}
	out := newOutbox(w, r.Header.Get("Accept"))
	if !batch {
		response := c.respond(ctx, requests[0], revision, out)
		out.finish(wire.StatusOf(response, c.modern), response)
		return
	}
	responses := make([]wire.Message, len(requests))
	var answering sync.WaitGroup
	for i, request := range requests {
		answering.Go(func() {
			own := *c
			responses[i] = own.respond(ctx, request, revision, out)
		})
	}
	answering.Wait()
	out.finishBatch(responses)
}

// stream is a session's GET, which carries what belongs to no call.
func (c *client) stream(ctx context.Context, w http.ResponseWriter) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(c.session.lifetime, cancel)()
	// Each notice goes out once, so the latest stream takes the place of an earlier one.
	if earlier := c.session.endStream.Swap(&cancel); earlier != nil {
		(*earlier)()
	}
	out := newOutbox(w, httpx.EventStream)
	if offer, err := c.offer(ctx); err == nil {
		defer c.gateway.follow(offer, c.session.interests, out.push)()
	}
	out.open()
	select {
	case <-ctx.Done():
	case <-out.broken:
	}
	out.close()
}
