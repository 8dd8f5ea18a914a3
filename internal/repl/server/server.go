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

	"perch/internal/plain"
	"perch/internal/repl/session"
	"perch/internal/rpc"
	"perch/internal/transport"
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
func Absent(request rpc.Message, why error) rpc.Message {
	x := &exchange{Message: request, params: rpc.ObjectOf(request.Params), wanted: context.Background()}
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
	body, err := rpc.ReadBody(r.Body, r.ContentLength)
	if errors.Is(err, rpc.ErrTooLarge) {
		refuse(w, http.StatusRequestEntityTooLarge, err.Error())
		return
	}
	messages, batch, malformed := rpc.Parse(body)
	if malformed != nil {
		write(w, http.StatusBadRequest, rpc.Response(nil, nil, malformed).Line())
		return
	}
	var answers []json.RawMessage
	for _, m := range messages {
		x := &exchange{Message: m, params: rpc.ObjectOf(m.Params), connected: r.Context()}
		x.author = authorOf(r, x.params)
		switch {
		case m.Method == rpc.Cancelled:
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
	write(w, http.StatusOK, rpc.Array(answers))
}

func (s *Server) answer(w http.ResponseWriter, r *http.Request, x *exchange) {
	x.w, x.wantsTaken = w, transport.PrefersProcessing(r)
	if strings.Contains(r.Header.Get("Accept"), "text/event-stream") {
		x.events = transport.NewEvents(w)
	}
	if x.Method == rpc.Initialize {
		// Nothing is kept under this id, and none is demanded. It only tells one client's cancellations from another's.
		name := plain.Excerpt(x.params.Inner("clientInfo").Text("name"), longestName)
		w.Header().Set(rpc.HeaderSession, rand.Text()+"."+base64.RawURLEncoding.EncodeToString([]byte(name)))
	}
	if response := s.track(x, r); x.events != nil && x.events.Started() {
		x.send(response)
	} else {
		write(w, rpc.StatusOf(response, x.modern), response.Line())
	}
}

const longestName = 60

// The keys in _meta by which the daemon says whose call it passes on.
const (
	metaTicket = "perch/ticket"
	metaCaller = "perch/caller"
)

func authorOf(r *http.Request, params rpc.Object) session.Author {
	tag := r.Header.Get(rpc.HeaderSession)
	meta := params.Inner("_meta")
	_, encoded, _ := strings.Cut(tag, ".")
	name, _ := base64.RawURLEncoding.DecodeString(encoded)
	return session.Author{
		Name:   plain.Excerpt(cmp.Or(meta.Text(metaCaller), meta.Inner(rpc.MetaClientInfo).Text("name"), string(name)), longestName),
		Client: cmp.Or(r.Header.Get(rpc.HeaderParty), tag),
		Ticket: meta.Text(metaTicket),
	}
}

// track answers a request, which can be cancelled meanwhile.
func (s *Server) track(x *exchange, r *http.Request) rpc.Message {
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
	return s.respond(x, r.Header.Get(rpc.HeaderRevision), r.Header)
}

// cancel never guesses: clients that have not introduced themselves may use the same id.
func (s *Server) cancel(key callKey) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if calls := s.calls[key]; len(calls) == 1 {
		calls[0].cancel()
	}
}

func (s *Server) respond(x *exchange, revision string, header http.Header) rpc.Message {
	var result rpc.Object
	var err error
	if x.modern, err = rpc.CheckEra(x.Method, x.params, revision, header); err == nil {
		result, err = s.dispatch(x)
	}
	if x.modern && err == nil {
		return rpc.Response(x.ID, rpc.Modernized(x.Method, result.JSON()), nil)
	}
	return rpc.Response(x.ID, result.JSON(), err)
}

func (s *Server) dispatch(x *exchange) (rpc.Object, error) {
	switch method := x.Method; {
	case method == rpc.CallTool:
		return s.callTool(x)
	case method == rpc.Initialize && !x.modern:
		revision := x.params.Text("protocolVersion")
		if !rpc.IsLegacy(revision) {
			revision = rpc.LastLegacy
		}
		return s.introduction().With("protocolVersion", revision).With("serverInfo", identity()), nil
	case method == rpc.Discover:
		return s.introduction().With("supportedVersions", rpc.Revisions).With("_meta", rpc.Object{}.With(rpc.MetaServerInfo, identity())), nil
	case method == rpc.Ping && !x.modern:
		return nil, nil
	case method == rpc.Tools.Method:
		return rpc.Object{}.With(rpc.Tools.Field, toolDefinitions()), nil
	case method == rpc.Resources.Method:
		return rpc.Object{}.With(rpc.Resources.Field, s.resources(false)), nil
	case method == rpc.Templates.Method:
		return rpc.Object{}.With(rpc.Templates.Field, s.resources(true)), nil
	case method == rpc.ReadResource:
		return s.readResource(x)
	default:
		return nil, rpc.Errorf(rpc.CodeMethodNotFound, "the Python session has no method %q", plain.Excerpt(method, 80))
	}
}

func identity() rpc.Object { return rpc.Identity().With("name", "perch-repl") }

func (s *Server) introduction() rpc.Object {
	instructions := []string{"A live IPython session that you share with the user: they see your cells, and you both use the same variables. " +
		"perch://guide/session explains it."}
	for _, name := range s.Packages {
		instructions = append(instructions, fmt.Sprintf("The public names of %s are loaded; begin with %[2]s://guides and %[2]s://packages.", name, schemeOf(name)))
	}
	return rpc.Object{}.With("capabilities", json.RawMessage(`{"tools":{},"resources":{}}`)).With("instructions", strings.Join(instructions, " "))
}

func write(w http.ResponseWriter, status int, body []byte) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Content-Length", strconv.Itoa(len(body)))
	w.WriteHeader(status)
	_, _ = w.Write(body)
}

func refuse(w http.ResponseWriter, status int, why string) {
	write(w, status, rpc.Response(nil, nil, rpc.Errorf(rpc.CodeInvalidRequest, "%s", why)).Line())
}
