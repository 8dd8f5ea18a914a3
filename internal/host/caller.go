package host

import (
	"context"
	"encoding/json"
	"net/url"
	"path/filepath"
	"strings"

	"perch/internal/host/link"
	"perch/internal/rpc"
)

// Caller is who makes a call. All but Name are optional.
type Caller struct {
	// Name is for the audit record.
	Name string
	// Party is the same for all calls of one client. Without it, a server's question
	// goes to the [Desk] whenever another call is running too.
	Party string
	// Ask gets the person's consent. It is nil when there is nobody to ask.
	Ask func(context.Context, Question) (Answer, error)
	// Screen sees each call before its policy does, and may refuse it.
	Screen func(tool string, arguments json.RawMessage) error
	// AsksItself marks a client that has asked its own user, which satisfies the policy "auto".
	AsksItself bool

	Progress func(Progress)
	// Elicit and Sample answer a server's questions. Without them, those are declined.
	Elicit, Sample Responder
	// AtDesk has the person in the dashboard answer them instead.
	AtDesk bool

	// Client, if set, speaks MCP itself, and takes the place of Party, Progress, Elicit and Sample.
	Client *link.Client
}

// Responder takes the params of a server's request, and returns its result.
type Responder = func(ctx context.Context, params json.RawMessage) (json.RawMessage, error)

// Progress is a server's word on a running call. Total is zero if it is unknown.
type Progress struct {
	Done, Total float64
	Message     string
}

// Question asks the person whether a call may run.
type Question struct {
	Caller    string
	Tool      Tool
	Arguments json.RawMessage
	// MayRemember says that "always" would have an effect under the tool's policy.
	MayRemember bool
	// Caution is what the person should know before they allow it, if anything.
	Caution string
}

// Answer is the person's word on a [Question].
type Answer struct {
	Allow, Always bool
	// Reason is passed to the caller with a refusal.
	Reason string
}

// Consent is [Caller.Ask] for a call that the person makes themselves.
func Consent(context.Context, Question) (Answer, error) { return Answer{Allow: true}, nil }

// clientOf is the caller as a connection sees it.
func (s *Server) clientOf(caller Caller) link.Client {
	if caller.Client != nil {
		return *caller.Client
	}
	return link.Client{Party: caller.Party, Answer: s.answerer(caller), Notify: func(method string, params json.RawMessage) {
		if fields := rpc.View(params); method == rpc.Progress && caller.Progress != nil {
			caller.Progress(Progress{fields.Get("progress").Num, fields.Get("total").Num, strings.Clone(fields.Get("message").Str)})
		}
	}}
}

// Answer answers a question of the server for a client that cannot: by the person in the dashboard.
func (s *Server) Answer(ctx context.Context, method string, params json.RawMessage) (json.RawMessage, error) {
	return s.answerer(Caller{AtDesk: true})(ctx, method, params)
}

// codeRejected is MCP's code for a sampling that the person did not allow.
const codeRejected = -1

var elicitationCancelled = json.RawMessage(`{"action":"cancel"}`)

func (s *Server) answerer(caller Caller) link.Answerer {
	if caller.AtDesk {
		caller.Elicit, caller.Sample = s.host.Desk.elicitor(s.name), s.host.Desk.sampler(s.name)
	}
	return func(ctx context.Context, method string, params json.RawMessage) (json.RawMessage, error) {
		switch {
		case method == rpc.ListRoots:
			return s.roots(), nil
		case method == rpc.Elicit && caller.Elicit != nil:
			result, err := caller.Elicit(ctx, params)
			return withDefaults(result, params), err
		case method == rpc.Elicit:
			return elicitationCancelled, nil
		case method == rpc.Sample && caller.Sample != nil:
			return caller.Sample(ctx, params)
		case method == rpc.Sample:
			return nil, rpc.Errorf(codeRejected, "sampling needs the user's approval, and there is nobody to ask")
		default:
			return nil, rpc.Errorf(rpc.CodeMethodNotFound, "perch has no method %q", method)
		}
	}
}

// withDefaults fills in the fields that the person left out of a form that they accepted.
func withDefaults(result, params json.RawMessage) json.RawMessage {
	fields, properties := rpc.ObjectOf(result), rpc.View(params).Get("requestedSchema.properties")
	if fields.Text("action") != "accept" || !properties.IsObject() {
		return result
	}
	content := fields.Inner("content")
	for name, property := range properties.ForEach {
		if fallback := rpc.Raw(property.Get("default")); fallback != nil {
			content = content.Default(name.Str, fallback)
		}
	}
	return fields.With("content", content).JSON()
}

func (s *Server) roots() json.RawMessage {
	s.host.mu.Lock()
	defer s.host.mu.Unlock()
	roots := []rpc.Object{}
	for _, dir := range s.launch.roots {
		address := url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(dir), "/")}
		roots = append(roots, rpc.Object{}.With("uri", address.String()).With("name", filepath.Base(dir)))
	}
	return rpc.Object{}.With("roots", roots).JSON()
}
