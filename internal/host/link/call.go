package link

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"time"

	"perch/internal/mcp/wire"
	"perch/internal/plain"
)

// Request is a request to the server.
type Request struct {
	Method string
	Params wire.Object
	// Mirrors are those of the tool that is called.
	Mirrors []wire.Mirror
	// NeedsTask says that the tool runs only as a task. The call still returns its result.
	NeedsTask bool
	Peer      wire.Peer
}

// call is a request in flight.
type call struct {
	Request
	id string
	// token is the client's own name for its progress. The server knows id, since clients' tokens collide.
	token  json.RawMessage
	isTask bool
	reply  chan wire.Message
	ended  chan struct{}
}

// maxRounds bounds how often a modern server may put questions before it answers.
const maxRounds = 20

// Call sends a request, and returns its result. An error of the server's own is
// an [*wire.Error]. When ctx ends first, the server is told to stop.
func (s *Session) Call(ctx context.Context, request Request) (json.RawMessage, error) {
	if request.Peer.LogLevel != "" {
		s.WantLogs(ctx)
	}
	if !s.IsModern() {
		return s.exchange(ctx, request)
	}
	busy := newBackoff()
	for asked, first := 0, true; asked < maxRounds; first = false {
		result, err := s.exchange(ctx, request)
		if !first {
			err = alreadyBegun(err)
		}
		if err != nil || request.Peer.Capabilities != nil {
			return result, err
		}
		fields := wire.ObjectOf(result)
		switch kind := fields.Text("resultType"); {
		case kind == "" || kind == wire.Completed:
			return result, nil
		case kind != wire.InputRequired:
			return nil, fmt.Errorf("its result has the type %q, of an extension that perch lacks", plain.Excerpt(kind, 40))
		case len(fields.Inner("inputRequests")) > 0:
			asked++
		case !busy.Wait(ctx, 0): // it has no question, and only wants to be asked again
			return nil, context.Cause(ctx)
		}
		if request.Params, err = s.withInput(ctx, request, fields); err != nil {
			return nil, err
		}
	}
	return nil, fmt.Errorf("it asked for more input %d times, and never answered", maxRounds)
}

// alreadyBegun is the error of a call's later request. The server has acted on an earlier one, so the call must not be repeated.
func alreadyBegun(err error) error {
	if unsent, ok := errors.AsType[*NotSentError](err); ok {
		return unsent.Cause
	}
	return err
}

// withInput answers the questions in a result, and returns the params of the next round.
func (s *Session) withInput(ctx context.Context, request Request, result wire.Object) (wire.Object, error) {
	params := request.Params.Without("inputResponses", "requestState")
	if state := result.Get("requestState"); state != nil {
		params = params.With("requestState", state)
	}
	responses := map[string]json.RawMessage{}
	for key, question := range wire.View(result.Get("inputRequests")).ForEach {
		answer, err := s.answererOf(request.Peer)(ctx, question.Get("method").Str, wire.Raw(question.Get("params")))
		if err != nil {
			return nil, err
		}
		responses[key.Str] = answer
	}
	if len(responses) > 0 {
		params = params.With("inputResponses", responses)
	}
	return params, nil
}

func (s *Session) answererOf(client wire.Peer) wire.Answerer {
	if client.Answer != nil {
		return client.Answer
	}
	return s.options.Answer
}

func (s *Session) exchange(ctx context.Context, request Request) (json.RawMessage, error) {
	if err := s.Err(); err != nil {
		return nil, &NotSentError{err}
	}
	c := &call{Request: request, id: strconv.FormatInt(s.lastID.Add(1), 10), reply: make(chan wire.Message, 1), ended: make(chan struct{})}
	c.isTask = c.NeedsTask && !s.IsModern() && s.Offers("tasks.requests.tools.call")
	if c.isTask {
		c.Params = c.Params.With("task", wire.Empty)
	}
	message := wire.Message{ID: json.RawMessage(c.id), Method: c.Method, Params: s.stamp(c).JSON()}
	s.mu.Lock()
	s.calls[c.id] = c
	s.mu.Unlock()

	result, err := s.roundTrip(ctx, message, c)
	if err == nil && c.isTask {
		result, err = s.awaitTask(ctx, c, result)
	}
	abandoned := ctx.Err() != nil && errors.Is(err, context.Cause(ctx))
	s.forget(c, abandoned)
	return result, err
}

func (s *Session) roundTrip(ctx context.Context, message wire.Message, c *call) (json.RawMessage, error) {
	err := s.carrier.send(ctx, message, c)
	if err == nil {
		select {
		case reply := <-c.reply:
			return reply.Outcome()
		case <-s.Done():
		case <-ctx.Done():
		}
	}
	select {
	case reply := <-c.reply: // it came just before the end
		return reply.Outcome()
	default:
		return nil, cmp.Or(context.Cause(ctx), err, s.Err())
	}
}

// stamp replaces what a request's _meta says of the client's own connection.
func (s *Session) stamp(c *call) wire.Object {
	meta := c.Params.Inner("_meta")
	if !s.IsModern() && (meta == nil || c.Method == wire.Discover) {
		return c.Params
	}
	c.token = meta.Get(wire.MetaProgress)
	meta = meta.Without(wire.MetaProgress, wire.MetaRevision, wire.MetaCapabilities, wire.MetaClientInfo, wire.MetaLogLevel)
	if c.token != nil {
		meta = meta.With(wire.MetaProgress, json.RawMessage(c.id))
	}
	if s.IsModern() {
		if c.Peer.Capabilities != nil {
			meta = meta.With(wire.MetaCapabilities, c.Peer.Capabilities)
		}
		meta = meta.Default(wire.MetaCapabilities, capabilities).With(wire.MetaRevision, s.Revision).With(wire.MetaClientInfo, wire.Identity())
		if c.Peer.LogLevel != "" {
			meta = meta.With(wire.MetaLogLevel, c.Peer.LogLevel)
		}
	}
	if len(meta) == 0 {
		return c.Params.Without("_meta")
	}
	return c.Params.With("_meta", meta)
}

func (s *Session) forget(c *call, abandoned bool) {
	s.mu.Lock()
	delete(s.calls, c.id)
	if abandoned && wire.Subject(c.Method) != "" {
		s.forgetWithdrawals()
		s.withdrawn[c.Peer.ID] = time.Now()
	}
	s.mu.Unlock()
	close(c.ended)
	if abandoned && s.cancelsByNotice(c) {
		go s.tell(wire.Message{Method: wire.Cancelled, Params: wire.Object{}.With("requestId", json.RawMessage(c.id)).JSON()})
	}
}

// cancelsByNotice is false for a greeting, which cannot be cancelled, and a task, which has a request
// for that. A modern server over HTTP takes the closed stream for the cancellation.
func (s *Session) cancelsByNotice(c *call) bool {
	if c.Method == wire.Initialize || c.Method == wire.Discover || c.isTask {
		return false
	}
	return !s.IsModern() || s.Transport == "stdio"
}

// WantLogs has a server of the first era send all its log messages from now on.
// Its level is one for all clients, so each gets its own choice by filtering.
func (s *Session) WantLogs(ctx context.Context) {
	if !s.IsModern() && !s.wantsLogs.Swap(true) && s.Offers("logging") {
		s.mention(ctx, Request{Method: wire.SetLogLevel, Params: wire.Object{}.With("level", "debug")})
	}
}
