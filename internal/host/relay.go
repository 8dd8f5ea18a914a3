package host

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"perch/internal/host/link"
	"perch/internal/plain"
	"perch/internal/rpc"
)

// send waits for a server that is starting. It repeats a request only if that certainly never ran.
func (s *Server) send(ctx context.Context, request link.Request) (result json.RawMessage, err error) {
	const tries = 3
	for try := 1; ; try++ {
		conn, err := s.connection(ctx)
		if err != nil {
			return nil, err
		}
		if result, err = conn.Call(ctx, request); err == nil {
			return result, nil
		}
		if _, unsent := errors.AsType[*link.NotSentError](err); unsent && try < tries {
			continue
		}
		redact := s.host.redaction(conn.launch)
		if refusal, ok := errors.AsType[*rpc.Error](err); ok {
			return nil, &rpc.Error{Code: refusal.Code, Message: redact(refusal.Message + visitsIn(refusal)), Data: redactJSON(refusal.Data, redact)}
		}
		if ctx.Err() != nil {
			return nil, fmt.Errorf("the call to the server %q did not finish: %w", s.name, context.Cause(ctx))
		}
		return nil, fmt.Errorf("the server %q failed the call: %s", s.name, redact(conn.explain(err).Error()))
	}
}

// visitsIn spells out the pages to which a refusal sends the user. Most callers see only an error's message.
func visitsIn(refusal *rpc.Error) string {
	if refusal.Code != rpc.CodeVisitRequired {
		return ""
	}
	var visits strings.Builder
	for _, visit := range rpc.View(refusal.Data).Get("elicitations").Array() {
		fmt.Fprintf(&visits, "; before another try, the user must open %s (%s)", plain.Line(visit.Get("url").Str), plain.Excerpt(visit.Get("message").Str, 300))
	}
	return visits.String()
}

// Relay sends a request other than a tool's call, under the server's time-out, and returns its result.
func (s *Server) Relay(ctx context.Context, method string, params rpc.Object, caller Caller) (json.RawMessage, error) {
	if method == rpc.CallTool {
		return nil, errors.New("a tool's call must pass the gate")
	}
	ctx, limit := startTimeLimit(ctx, s.Entry().Timeout)
	defer limit.stop()
	return s.send(ctx, link.Request{Method: method, Params: params, Client: limit.pausedBy(s.clientOf(caller))})
}

// List returns the server's prompts, resources or templates as they are now. It
// waits for a starting server only as [Host.Settle] does.
func (s *Server) List(ctx context.Context, list rpc.List) ([]json.RawMessage, error) {
	s.await(ctx, ListGrace, (*Server).hasTried)
	ctx, limit := startTimeLimit(ctx, min(s.Entry().Timeout, ListGrace))
	defer limit.stop()
	if status := s.Status(); status.State != Ready && status.Tools == 0 {
		return nil, fmt.Errorf("the server %q is not running", s.name)
	}
	conn, err := s.connection(ctx)
	if err != nil {
		return nil, err
	}
	entries, err := conn.List(ctx, list)
	if err != nil {
		return nil, fmt.Errorf("the server %q failed: %s", s.name, s.host.redaction(conn.launch)(err.Error()))
	}
	return entries, nil
}

// Read returns the contents of a server's resource.
func (h *Host) Read(ctx context.Context, server, uri string) (Result, error) {
	s, err := h.Server(server)
	if err != nil {
		return Result{}, err
	}
	raw, err := s.Relay(ctx, rpc.ReadResource, rpc.Object{}.With("uri", uri), Caller{})
	if err != nil {
		return Result{}, err
	}
	var r rendering
	for _, contents := range rpc.View(raw).Get("contents").ForEach {
		r.addResource(contents)
	}
	return r.result(), nil
}

// Prompt returns the messages of a server's prompt, one after the other.
func (h *Host) Prompt(ctx context.Context, server, name string, arguments map[string]string) (Result, error) {
	s, err := h.Server(server)
	if err != nil {
		return Result{}, err
	}
	params := rpc.Object{}.With("name", name)
	if len(arguments) > 0 {
		params = params.With("arguments", arguments)
	}
	raw, err := s.Relay(ctx, rpc.GetPrompt, params, Caller{})
	if err != nil {
		return Result{}, err
	}
	var r rendering
	for _, message := range rpc.View(raw).Get("messages").ForEach {
		r.addBlock(message.Get("content"))
	}
	return r.result(), nil
}
