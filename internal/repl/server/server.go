// Package server offers a live session: to assistants over MCP, and to the daemon by a few more routes.
package server

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"

	"perch/internal/httpx"
	"perch/internal/mcp/wire"
	"perch/internal/plain"
	"perch/internal/repl/session"
)

// Server speaks stateless Streamable HTTP, in every revision.
type Server struct {
	// Session is nil in a server that stands in for one that is not running.
	Session  *session.Session
	Packages []string
	// Guides is a folder of the user's, if any.
	Guides string

	absence error // why there is no session

	mu    sync.Mutex
	calls map[callKey][]*exchange
}

// callKey is all that a cancellation has to go by.
type callKey struct{ client, id string }

// Absent answers for a session that cannot be reached. What needs one fails with why.
func Absent(request wire.Message, why error) wire.Message {
	x := &exchange{Message: request, params: wire.ObjectOf(request.Params), wanted: context.Background()}
	return (&Server{absence: why}).respond(x, "", nil)
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	switch {
	case r.URL.Path != "/mcp" && r.URL.Path != "/mcp/":
		refuse(w, http.StatusNotFound, "the MCP endpoint is /mcp")
		return
	case r.Method == http.MethodDelete: // there is nothing to forget
		w.WriteHeader(http.StatusNoContent)
		return
	case r.Method != http.MethodPost:
		w.Header().Set("Allow", http.MethodPost)
		refuse(w, http.StatusMethodNotAllowed, "this MCP endpoint is stateless, and takes only POST")
		return
	}
	body, err := wire.ReadBody(r.Body, r.ContentLength)
	if errors.Is(err, wire.ErrTooLarge) {
		refuse(w, http.StatusRequestEntityTooLarge, err.Error())
		return
	}
	messages, batch, malformed := wire.Parse(body)
	if malformed != nil {
		write(w, http.StatusBadRequest, wire.Response(nil, nil, malformed).Line())
		return
	}
	var answers []json.RawMessage
	for _, m := range messages {
		x := &exchange{Message: m, params: wire.ObjectOf(m.Params), connected: r.Context()}
		x.author = authorOf(r, x.params)
		switch {
		case m.Method == wire.Cancelled:
			s.cancel(callKey{x.author.Client, string(x.params.Get("requestId"))})
		case !m.IsRequest():
		case batch:
			answers = append(answers, s.track(x, r).Line())
		default:
			s.answer(w, r, x)
			return
		}
	}
	if answers == nil {
		w.WriteHeader(http.StatusAccepted)
		return
	}
	write(w, http.StatusOK, wire.Array(answers))
}

func (s *Server) answer(w http.ResponseWriter, r *http.Request, x *exchange) {
	x.w, x.wantsTaken = w, httpx.PrefersProcessing(r)
	if strings.Contains(r.Header.Get("Accept"), "text/event-stream") {
		x.events = httpx.NewEvents(w)
	}
	if x.Method == wire.Initialize {
		// Nothing is kept under this id, and none is demanded. It only tells one client's cancellations from another's.
		name := plain.Excerpt(x.params.Inner("clientInfo").Text("name"), longestName)
		w.Header().Set(wire.HeaderSession, rand.Text()+"."+base64.RawURLEncoding.EncodeToString([]byte(name)))
	}
	if response := s.track(x, r); x.events != nil && x.events.Started() {
		x.send(response)
	} else {
		write(w, wire.StatusOf(response, x.modern), response.Line())
	}
}

const longestName = 60

// The keys in _meta by which the daemon says whose call it passes on.
const (
	metaTicket = "perch/ticket"
	metaCaller = "perch/caller"
)

func authorOf(r *http.Request, params wire.Object) session.Author {
	tag := r.Header.Get(wire.HeaderSession)
	meta := params.Inner("_meta")
	_, encoded, _ := strings.Cut(tag, ".")
	name, _ := base64.RawURLEncoding.DecodeString(encoded)
	return session.Author{
		Name:   plain.Excerpt(cmp.Or(meta.Text(metaCaller), meta.Inner(wire.MetaClientInfo).Text("name"), string(name)), longestName),
		Client: cmp.Or(r.Header.Get(wire.HeaderParty), tag),
		Ticket: meta.Text(metaTicket),
	}
}

// track answers a request, which can be cancelled meanwhile.
func (s *Server) track(x *exchange, r *http.Request) wire.Message {
	x.wanted, x.cancel = context.WithCancel(x.connected)
	key := callKey{x.author.Client, string(x.ID)}
	s.mu.Lock()
	if s.calls == nil {
		s.calls = map[callKey][]*exchange{}
	}
	s.calls[key] = append(s.calls[key], x)
	s.mu.Unlock()
	defer func() {
		x.cancel()
		s.mu.Lock()
		defer s.mu.Unlock()
		s.calls[key] = slices.DeleteFunc(s.calls[key], func(other *exchange) bool { return other == x })
		if len(s.calls[key]) == 0 {
			delete(s.calls, key)
		}
	}()
	return s.respond(x, r.Header.Get(wire.HeaderRevision), r.Header)
}

// cancel never guesses: clients that have not introduced themselves may use the same id.
func (s *Server) cancel(key callKey) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if calls := s.calls[key]; len(calls) == 1 {
		calls[0].cancel()
	}
}

func (s *Server) respond(x *exchange, revision string, header http.Header) wire.Message {
	var result wire.Object
	var err error
	if x.modern, err = wire.CheckEra(x.Method, x.params, revision, header); err == nil {
		result, err = s.dispatch(x)
	}
	if x.modern && err == nil {
		return wire.Response(x.ID, wire.Modernized(x.Method, result.JSON()), nil)
	}
	return wire.Response(x.ID, result.JSON(), err)
}

func (s *Server) dispatch(x *exchange) (wire.Object, error) {
	switch method := x.Method; {
	case method == wire.CallTool:
		return s.callTool(x)
	case method == wire.Initialize && !x.modern:
		revision := x.params.Text("protocolVersion")
		if !wire.IsLegacy(revision) {
			revision = wire.LastLegacy
		}
		return s.introduction().With("protocolVersion", revision).With("serverInfo", identity()), nil
	case method == wire.Discover:
		return s.introduction().With("supportedVersions", wire.Revisions).With("_meta", wire.Object{}.With(wire.MetaServerInfo, identity())), nil
	case method == wire.Ping && !x.modern:
		return nil, nil
	case method == wire.Tools.Method:
		return wire.Object{}.With(wire.Tools.Field, toolDefinitions()), nil
	case method == wire.Resources.Method:
		return wire.Object{}.With(wire.Resources.Field, s.resources(false)), nil
	case method == wire.Templates.Method:
		return wire.Object{}.With(wire.Templates.Field, s.resources(true)), nil
	case method == wire.ReadResource:
		return s.readResource(x)
	default:
		return nil, wire.Errorf(wire.CodeMethodNotFound, "the Python session has no method %q", plain.Excerpt(method, 80))
	}
}

func identity() wire.Object { return wire.Identity().With("name", "perch-repl") }

func (s *Server) introduction() wire.Object {
	instructions := []string{"A live IPython session that you share with the user: they see your cells, and you both use the same variables. " +
		"perch://guide/session explains it."}
	for _, name := range s.Packages {
		instructions = append(instructions, fmt.Sprintf("The public names of %s are loaded; begin with %[2]s://guides and %[2]s://packages.", name, schemeOf(name)))
	}
	return wire.Object{}.With("capabilities", json.RawMessage(`{"tools":{},"resources":{}}`)).With("instructions", strings.Join(instructions, " "))
}

func write(w http.ResponseWriter, status int, body []byte) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Content-Length", strconv.Itoa(len(body)))
	w.WriteHeader(status)
	_, _ = w.Write(body)
}

func refuse(w http.ResponseWriter, status int, why string) {
	write(w, status, wire.Response(nil, nil, wire.Errorf(wire.CodeInvalidRequest, "%s", why)).Line())
}
