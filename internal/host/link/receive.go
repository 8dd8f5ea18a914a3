package link

import (
	"context"
	"encoding/json"
	"maps"
	"time"

	"perch/internal/rpc"
)

// receive takes a message from the server. origin is the call on whose stream
// it came, where the transport has such streams. It never blocks.
func (s *Session) receive(m rpc.Message, origin *call) {
	switch {
	case m.IsResponse():
		if c := s.callNamed(m.ID); c != nil {
			select {
			case c.reply <- m:
			default: // a second answer
			}
		}
	case m.IsRequest():
		s.takeQuestion(m, origin)
	default:
		s.takeNotice(m, origin)
	}
}

// callNamed takes an id as a number, or as the string that some servers make of it.
func (s *Session) callNamed(id json.RawMessage) *call {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.calls[rpc.View(id).String()]
}

func (s *Session) takeNotice(m rpc.Message, origin *call) {
	params := rpc.ObjectOf(m.Params)
	switch m.Method {
	case rpc.Progress:
		if c := s.callNamed(params.Get(rpc.MetaProgress)); c != nil && c.token != nil && c.Client.Notify != nil {
			c.Client.Notify(m.Method, params.With(rpc.MetaProgress, c.token).JSON())
		}
	case rpc.Acknowledged:
		if c := s.callNamed(params.Inner("_meta").Get(rpc.MetaSubscription)); c != nil && c.Client.Notify != nil {
			c.Client.Notify(m.Method, m.Params)
		}
	case rpc.Cancelled:
		s.mu.Lock()
		defer s.mu.Unlock()
		if cancel := s.questions[string(params.Get("requestId"))]; cancel != nil {
			cancel()
		}
	case rpc.Log:
		causes, sure := s.causes(origin)
		if sure && len(causes) > 0 && causes[0].Client.Notify != nil {
			causes[0].Client.Notify(m.Method, m.Params)
		}
		s.options.Notify(m.Method, m.Params, len(causes) > 0 || !sure)
	default:
		s.options.Notify(m.Method, m.Params, false)
	}
}

// lingering is how long a cancelled call may still be the cause of a question.
const lingering = 30 * time.Second

func (s *Session) forgetWithdrawals() {
	maps.DeleteFunc(s.withdrawn, func(_ string, when time.Time) bool { return time.Since(when) > lingering })
}

// causes returns the calls that may have led to a message, and whether only one client can have.
// On a pipe nothing but the time ties a server's own message to a call.
func (s *Session) causes(origin *call) (calls []*call, sure bool) {
	if origin != nil {
		return []*call{origin}, true
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.forgetWithdrawals()
	for _, c := range s.calls {
		if rpc.Subject(c.Method) != "" {
			calls = append(calls, c)
		}
	}
	if len(calls) == 0 {
		return nil, len(s.withdrawn) == 0
	}
	party := calls[0].Client.Party
	for _, c := range calls[1:] {
		if party == "" || c.Client.Party != party {
			return calls, false
		}
	}
	for other := range s.withdrawn {
		if party == "" || other != party {
			return calls, false
		}
	}
	return calls, true
}

// maxQuestions bounds those that wait for an answer at once.
const maxQuestions = 100

func (s *Session) takeQuestion(m rpc.Message, origin *call) {
	answer := s.options.Answer
	causes, sure := s.causes(origin)
	switch {
	case m.Method == rpc.Ping:
		answer = func(context.Context, string, json.RawMessage) (json.RawMessage, error) { return rpc.Empty, nil }
	case m.Method == rpc.ListRoots: // they hold for the whole session, so no one client may set them
		causes = nil
	case sure && len(causes) > 0:
		answer = s.answererOf(causes[0].Client)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.questions) >= maxQuestions || s.questions[string(m.ID)] != nil {
		return
	}
	ctx, cancel := context.WithCancel(s.lifetime)
	s.questions[string(m.ID)] = cancel
	if len(causes) > 0 {
		go cancelAfter(ctx, causes, cancel)
	}
	go func() {
		defer cancel()
		result, err := answer(ctx, m.Method, m.Params)
		s.mu.Lock()
		delete(s.questions, string(m.ID))
		s.mu.Unlock()
		s.tell(rpc.Response(m.ID, result, err))
	}()
}

// cancelAfter withdraws a question once no call is left that could need its answer.
func cancelAfter(ctx context.Context, calls []*call, cancel func()) {
	for _, c := range calls {
		select {
		case <-c.ended:
		case <-ctx.Done():
			return
		}
	}
	cancel()
}
