package gateway

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"strings"
	"sync/atomic"
	"time"

	"perch/internal/mcp/wire"
)

// parkedCall lets a server of the first era ask a modern client. That server
// asks in the middle of a call, and the client answers by making the call again. So
// the call runs on while the client has its question, and the next request joins it.
type parkedCall struct {
	// subject is the method and what it acts on, which the next request must repeat.
	subject   string
	cancel    context.CancelFunc
	questions chan *question
	done      chan wire.Message
	// listener takes its notifications to the request that is waiting for it.
	listener atomic.Pointer[func(wire.Message) bool]

	// These belong to whoever has taken the call out of the gateway's map.
	open   *question
	expiry *time.Timer
}

type question struct {
	method string
	params json.RawMessage
	answer chan json.RawMessage
}

const (
	// parkingTime is how long a call waits for its client to come back.
	parkingTime = 15 * time.Minute
	questionKey = "question"
)

// sendOrResume returns the call's result, or its next question.
func (c *client) sendOrResume(ctx context.Context, method string, params wire.Object, out *outbox, send func(context.Context, peer) (json.RawMessage, error)) (json.RawMessage, error) {
	g := c.gateway
	subject := method + " " + params.Text(wire.Subject(method))
	prefix := "perch-" + g.home.ID() + "-" // tells the gateway's own state from a modern server's
	token := params.Inner("_meta").Get(wire.MetaProgress)
	listener := func(m wire.Message) bool {
		if m.Method == wire.Progress { // each request has its own token, or none
			if token == nil {
				return false
			}
			m.Params = wire.ObjectOf(m.Params).With(wire.MetaProgress, token).JSON()
		}
		return out.push(m)
	}

	var call *parkedCall
	if handle := params.Text("requestState"); strings.HasPrefix(handle, prefix) {
		found, _ := g.parked.Load(handle)
		call, _ = found.(*parkedCall)
		if call == nil || call.subject != subject || !g.parked.CompareAndDelete(handle, call) {
			return nil, wire.Errorf(wire.CodeInvalidParams, "the requestState is not that of a call that still waits; make the call anew")
		}
		call.expiry.Stop()
		call.listener.Store(&listener)
		if answer := params.Inner("inputResponses").Get(questionKey); answer != nil {
			call.open.answer <- answer
			call.open = nil
		}
	} else {
		call = &parkedCall{subject: subject, questions: make(chan *question), done: make(chan wire.Message, 1)}
		call.listener.Store(&listener)
		call.start(c.access.lifetime, send)
	}

	if call.open == nil {
		select {
		case response := <-call.done:
			return response.Outcome()
		case <-ctx.Done():
			call.cancel()
			return nil, context.Cause(ctx)
		case call.open = <-call.questions:
		}
	}
	handle := prefix + rand.Text()
	asked := wire.Object{}.With("method", call.open.method).With("params", wire.ObjectOf(call.open.params).Without("elicitationId"))
	call.expiry = time.AfterFunc(parkingTime, func() {
		if g.parked.CompareAndDelete(handle, call) {
			call.cancel()
		}
	})
	g.parked.Store(handle, call)
	return wire.Object{}.With("resultType", wire.InputRequired).With("inputRequests", wire.Object{}.With(questionKey, asked)).With("requestState", handle).JSON(), nil
}

func (p *parkedCall) start(ctx context.Context, send func(context.Context, peer) (json.RawMessage, error)) {
	ctx, p.cancel = context.WithCancel(ctx)
	go func() {
		defer p.cancel()
		result, err := send(ctx, peer{func(m wire.Message) bool { return (*p.listener.Load())(m) }, p.ask})
		p.done <- wire.Response(nil, result, err)
	}()
}

func (p *parkedCall) ask(ctx context.Context, method string, params json.RawMessage) (json.RawMessage, error) {
	q := &question{method, params, make(chan json.RawMessage, 1)}
	select {
	case p.questions <- q:
	case <-ctx.Done():
	}
	select {
	case answer := <-q.answer:
		return answer, nil
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}
