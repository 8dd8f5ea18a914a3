package host

import (
	"context"
	"encoding/json"
	"errors"
	"net/url"
	"path/filepath"
	"strings"

	"perch/internal/approval"
	"perch/internal/approval/form"
	"perch/internal/llm"
	"perch/internal/mcp/wire"
	"perch/internal/tool"
)

// codeRejected is MCP's code for a sampling that the person did not allow.
const codeRejected = -1

// Answer answers a request of the server that belongs to no caller, or to one that cannot answer it.
// What needs the person goes to the dashboard's inbox.
func (s *Server) Answer(ctx context.Context, method string, params json.RawMessage) (json.RawMessage, error) {
	return s.answerer(tool.Caller{Ask: s.host.Questions.Ask})(ctx, method, params)
}

func (s *Server) answerer(caller tool.Caller) wire.Answerer {
	return func(ctx context.Context, method string, params json.RawMessage) (json.RawMessage, error) {
		switch method {
		case wire.ListRoots:
			return s.roots(), nil
		case wire.Elicit:
			return s.elicit(ctx, caller, params)
		case wire.Sample:
			return s.sample(ctx, caller, params)
		default:
			return nil, wire.Errorf(wire.CodeMethodNotFound, "perch has no method %q", method)
		}
	}
}

func (s *Server) elicit(ctx context.Context, caller tool.Caller, params json.RawMessage) (json.RawMessage, error) {
	asked, problem := form.Parse(params)
	answer, err := ask(ctx, caller, approval.Question{Kind: approval.Elicitation, Server: s.name, Form: asked, Problem: problem})
	switch _, nobody := errors.AsType[*approval.NobodyError](err); {
	case nobody || answer.Dismiss:
		return form.Cancel(), nil
	case err != nil:
		return nil, err
	case !answer.Allow:
		return form.Decline(), nil
	case problem != nil:
		return nil, problem
	default:
		return asked.Accept(answer.Values)
	}
}

// sample has a model answer the server's prompt. The model sees nothing of any chat, and has no tools.
func (s *Server) sample(ctx context.Context, caller tool.Caller, params json.RawMessage) (json.RawMessage, error) {
	request, problem := readSampling(params)
	answer, err := ask(ctx, caller, approval.Question{Kind: approval.Sampling, Server: s.name, Text: describeSampling(request), Problem: problem})
	switch _, nobody := errors.AsType[*approval.NobodyError](err); {
	case nobody:
		return nil, wire.Errorf(codeRejected, "sampling needs the user's approval, and there is nobody to ask")
	case err != nil:
		return nil, err
	case !answer.Allow:
		return nil, wire.Errorf(codeRejected, "the user declined the sampling request")
	case problem != nil:
		return nil, problem
	}
	sampler := caller.Sampler
	if sampler == nil {
		sampler = s.host.Sampler
	}
	model, err := sampler(ctx)
	if err != nil {
		return nil, err
	}
	reply, err := model.Chat(ctx, request, llm.Discard)
	if err != nil {
		return nil, err
	}
	return samplingResult(model.Profile().Name, reply)
}

func (s *Server) roots() json.RawMessage {
	roots := []wire.Object{}
	for _, dir := range s.currentLaunch().roots {
		address := url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(dir), "/")}
		roots = append(roots, wire.Object{}.With("uri", address.String()).With("name", filepath.Base(dir)))
	}
	return wire.Object{}.With("roots", roots).JSON()
}
