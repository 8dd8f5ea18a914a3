package gateway

import (
	"context"
	"encoding/json"
	"errors"

	"perch/internal/host"
	"perch/internal/mcp/wire"
	"perch/internal/tool"
)

// peer is how what a server sends during a call gets to the client.
type peer struct {
	notify func(wire.Message) bool
	// ask is nil for a client that cannot be asked.
	ask wire.Answerer
}

// relay passes a request to the server that it is for.
func (c *client) relay(ctx context.Context, offer offer, method string, params wire.Object, out *outbox) (json.RawMessage, error) {
	c.gateway.calls.Add(1)
	defer c.gateway.calls.Add(-1)
	send := func(ctx context.Context, p peer) (json.RawMessage, error) {
		if method == wire.CallTool {
			return c.callTool(ctx, offer, params, p)
		}
		return c.forward(ctx, offer, method, params, p)
	}
	switch {
	case c.modern && c.access.callerOf == nil && c.answersQuestions():
		return c.sendOrResume(ctx, method, params, out, send)
	case c.session != nil:
		return send(ctx, peer{out.push, func(ctx context.Context, method string, params json.RawMessage) (json.RawMessage, error) {
			return c.session.ask(ctx, out, method, legacyQuestion(method, params))
		}})
	default:
		return send(ctx, peer{notify: out.push})
	}
}

// callTool tells of a refusal, a time-out or a dead server in a result, so that a model gets to read why.
func (c *client) callTool(ctx context.Context, offer offer, params wire.Object, p peer) (json.RawMessage, error) {
	if local, ok := offer.(searchOnly); ok {
		var result json.RawMessage
		var err error
		if params, result, err = local.unwrap(ctx, params); result != nil || err != nil {
			return result, err
		}
	}
	tool, err := offer.tool(ctx, params.Text("name"))
	switch _, unknown := errors.AsType[*host.UnknownToolError](err); {
	case unknown && !c.searches:
		return nil, wire.Errorf(wire.CodeInvalidParams, "%v", err)
	case err != nil:
		return textResult(err.Error(), true), nil
	case len(tool.Mirrors) > 0 && !c.searches:
		if err := c.checkMirrors(wire.CallTool, params, tool.Mirrors); err != nil {
			return nil, err
		}
	}
	caller := c.callerAt(tool.Owner(), p)
	if c.access.callerOf != nil {
		caller = c.access.callerOf(tool.Name)
	}
	// A client gets no task of its own: a server would show each client those of all the others.
	result, err := tool.Run(ctx, params.Without("task"), caller)
	if _, ofServer := errors.AsType[*wire.Error](err); err != nil && !ofServer {
		return textResult(err.Error(), true), nil
	}
	if tool.LooseOutput && !c.modern {
		result = legacyResult(result)
	}
	return result, err
}

func textBlock(text string) json.RawMessage {
	return wire.Object{}.With("type", "text").With("text", text).JSON()
}

func textResult(text string, isError bool) json.RawMessage {
	content := wire.Array([]json.RawMessage{textBlock(text)})
	return wire.Object{}.With("content", content).With("isError", isError).JSON()
}

// forward tries the servers that may have what a request names, until one does.
func (c *client) forward(ctx context.Context, offer offer, method string, params wire.Object, p peer) (result json.RawMessage, err error) {
	subject := params
	if method == wire.Complete {
		subject = params.Inner("ref")
	}
	list := wire.Resources
	if method == wire.GetPrompt || subject.Text("type") == "ref/prompt" {
		list = wire.Prompts
	}
	places, firstErr := offer.locate(ctx, list, subject.Text(list.Key))
	for _, place := range places {
		renamed := subject.With(list.Key, place.key)
		if method == wire.Complete {
			renamed = params.With("ref", renamed)
		}
		result, err = place.server.Relay(ctx, method, renamed, c.callerAt(place.server, p))
		if err == nil || ctx.Err() != nil {
			return result, err
		}
		if firstErr == nil {
			firstErr = err
		}
	}
	return nil, firstErr
}

// callerAt is the client as a caller of one server. What it cannot answer goes to the dashboard.
func (c *client) callerAt(server *host.Server, p peer) tool.Caller {
	direct := &wire.Peer{ID: c.party, LogLevel: c.logLevel}
	if c.modern {
		direct.Capabilities = passable(c.capabilities).JSON()
	}
	direct.Notify = func(method string, params json.RawMessage) {
		if method != wire.Log || c.wantsLog(params) {
			p.notify(wire.Message{Method: method, Params: params})
		}
	}
	direct.Answer = func(ctx context.Context, method string, params json.RawMessage) (json.RawMessage, error) {
		if p.ask != nil && c.answers(method, params) {
			if answer, err := p.ask(ctx, method, params); !errors.Is(err, errCannotAsk) {
				return answer, err
			}
		}
		return server.Answer(ctx, method, params)
	}
	return tool.Caller{Name: c.auditName(), Ask: c.gateway.host.Questions.Ask, AsksItself: true, Peer: direct}
}

// wantsLog follows each era's default: the first takes all messages, and the modern one none.
func (c *client) wantsLog(params json.RawMessage) bool {
	return (!c.modern || c.logLevel != "") && isAtLeast(params, c.logLevel)
}

func isAtLeast(logParams json.RawMessage, level string) bool {
	return wire.Severity(wire.View(logParams).Get("level").Str) >= wire.Severity(level)
}
