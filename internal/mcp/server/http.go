package server

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"net/http"
	"strings"
	"sync"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"perch/internal/mcp/wire"
	"perch/internal/plain"
)

// HTTP serves handlers over Streamable HTTP. Who may use it is for the caller to check.
type HTTP struct {
	// Lifetime ends every request and session.
	Lifetime context.Context
	// Stateless keeps no sessions, so a client does not notice when the server restarts.
	// Such a server answers even a cancelled request, with what came of it.
	Stateless bool
	// Ordered runs the requests of a batch one after the other.
	Ordered bool
	// KeepAlive, if set, is the longest silence on a response, since some clients give up on a quiet connection.
	KeepAlive time.Duration
	// SkipHeaderChecks takes a modern request whose headers do not repeat its body.
	SkipHeaderChecks bool

	running inFlight
	// sessions are by their ids. The first request makes the table.
	sessions *lru.Cache[string, *session]
	setUp    sync.Once
}

// maxSessions bounds them, since many clients leave without a DELETE. Past it, the least recently
// used one ends. A session never expires by age alone, since some clients would not begin another.
const maxSessions = 4096

// exchange is one HTTP request, which may carry several messages.
type exchange struct {
	*HTTP
	handler  Handler
	request  *http.Request
	revision string
	client   Client
	session  *session
	out      *responseWriter
}

// Serve answers one HTTP request. A session works only with the handler that began it, so h must be comparable.
func (s *HTTP) Serve(w http.ResponseWriter, r *http.Request, h Handler) {
	s.setUp.Do(func() {
		s.sessions, _ = lru.NewWithEvict(maxSessions, func(_ string, gone *session) { gone.end() }) // It refuses only a size below one.
	})
	x := &exchange{HTTP: s, handler: h, request: r, revision: r.Header.Get(wire.HeaderRevision), client: Client{ID: r.Header.Get(wire.HeaderClientID)}}
	lifetime := s.Lifetime
	if id := r.Header.Get(wire.HeaderSession); s.Stateless {
		x.client = Client{ID: cmp.Or(x.client.ID, id), Name: nameIn(id)}
	} else if id != "" && x.revision != wire.Modern {
		if x.session, _ = s.sessions.Get(id); x.session == nil || x.session.handler != h {
			Refuse(w, http.StatusNotFound, "the session has ended; send initialize again")
			return
		}
		lifetime = x.session.lifetime
	}
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	defer context.AfterFunc(lifetime, cancel)()
	x.out = newResponseWriter(w, r, cancel)

	switch err := checkRevision(x.revision); {
	case r.Method == http.MethodPost:
		x.post(ctx, w)
	case s.Stateless && r.Method == http.MethodDelete:
		w.WriteHeader(http.StatusNoContent)
	case s.Stateless:
		refuseMethod(w, "this MCP endpoint is stateless, and takes only POST")
	case err != nil:
		writeMessage(w, http.StatusBadRequest, wire.Response(nil, nil, err))
	case r.Method == http.MethodGet && x.session != nil:
		x.stream(ctx, cancel)
	case r.Method == http.MethodDelete && x.session != nil:
		s.sessions.Remove(x.session.client.ID)
	default:
		refuseMethod(w, "this is an MCP endpoint; outside a session it takes only POST")
	}
}

// Refuse answers an HTTP request without reading it, in a form that MCP clients show.
func Refuse(w http.ResponseWriter, status int, why string) {
	writeMessage(w, status, invalidRequest(nil, why))
}

func refuseMethod(w http.ResponseWriter, why string) {
	w.Header().Set("Allow", http.MethodPost)
	Refuse(w, http.StatusMethodNotAllowed, why)
}

func (x *exchange) post(ctx context.Context, w http.ResponseWriter) {
	body, err := wire.ReadBody(x.request.Body, x.request.ContentLength)
	if errors.Is(err, wire.ErrTooLarge) {
		Refuse(w, http.StatusRequestEntityTooLarge, err.Error())
		return
	}
	messages, batch, malformed := wire.Parse(body)
	if malformed != nil {
		writeMessage(w, http.StatusBadRequest, wire.Response(nil, nil, malformed))
		return
	}
	// A request with a wrong revision is refused later, under its own id.
	if err := checkRevision(x.revision); err != nil && !x.Stateless && !messages[0].IsRequest() {
		writeMessage(w, http.StatusBadRequest, wire.Response(nil, nil, err))
		return
	}
	requests := messages[:0]
	for _, m := range messages {
		switch {
		case m.IsRequest():
			requests = append(requests, m)
		case m.Method != wire.Cancelled:
			x.session.receive(m)
		case x.session != nil:
			x.running.cancel(x.session.client.ID, m)
		case x.Stateless:
			x.running.cancel(x.client.ID, m)
		}
	}
	if len(requests) == 0 {
		w.WriteHeader(http.StatusAccepted)
		return
	}
	x.out.keepAlive(x.KeepAlive)
	if !batch {
		x.out.finish(x.answer(ctx, requests[0]))
		return
	}
	responses := make([]wire.Message, len(requests))
	var answering sync.WaitGroup
	for i, m := range requests {
		answering.Go(func() { responses[i], _ = x.answer(ctx, m) })
		if x.Ordered {
			answering.Wait()
		}
	}
	answering.Wait()
	x.out.finishBatch(responses)
}

// answer returns the zero message for a request that gets no answer.
func (x *exchange) answer(ctx context.Context, m wire.Message) (_ wire.Message, status int) {
	r := &Request{ID: m.ID, Method: m.Method, Params: wire.ObjectOf(m.Params), Client: x.client, Connected: ctx, send: x.out.send, Accept: x.out.accept}
	if !x.SkipHeaderChecks {
		r.header = x.request.Header
	}
	if err := r.readEra(x.revision); err != nil {
		response := wire.Response(m.ID, nil, err)
		return response, statusOf(response, r.Modern)
	}
	if r.join(x.session); r.session != nil || x.Stateless {
		var remove func()
		ctx, remove = x.running.add(ctx, requestKey{r.Client.ID, string(m.ID)})
		defer remove()
	}
	response := respond(ctx, x.handler, r, func(info Info) { x.out.setHeader(wire.HeaderSession, x.beginSession(r.Client, info)) })
	if !x.Stateless && errors.Is(context.Cause(ctx), errCancelled) {
		return wire.Message{}, http.StatusOK
	}
	return response, statusOf(response, r.Modern)
}

// beginSession returns the id of a new session. A stateless server keeps nothing under it.
// There the id carries the client's name, and tells its cancellations from another client's.
func (x *exchange) beginSession(client Client, info Info) (id string) {
	if x.Stateless {
		return rand.Text() + "." + base64.RawURLEncoding.EncodeToString([]byte(plain.Excerpt(client.Name, 60)))
	}
	s := newSession(x.Lifetime, x.handler, client, info)
	x.sessions.Add(s.client.ID, s)
	return s.client.ID
}

func nameIn(statelessID string) string {
	_, encoded, _ := strings.Cut(statelessID, ".")
	name, _ := base64.RawURLEncoding.DecodeString(encoded)
	return string(name)
}

// stream answers a session's GET, which carries the notifications that belong to no request.
func (x *exchange) stream(ctx context.Context, cancel context.CancelFunc) {
	// Each notification goes out only once, so the latest stream replaces an earlier one.
	if earlier := x.session.endStream.Swap(&cancel); earlier != nil {
		(*earlier)()
	}
	x.out.streams = true
	x.out.keepAlive(x.KeepAlive)
	x.session.watch(ctx, x.out.send)
	x.out.sendComment()
	<-ctx.Done()
	x.out.close()
}
