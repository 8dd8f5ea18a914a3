package link

import (
	"context"
	"encoding/json"
	"maps"
	"time"

	"perch/internal/mcp/wire"
)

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
		if wire.Subject(c.Method) != "" {
			calls = append(calls, c)
		}
	}
	if len(calls) == 0 {
		return nil, len(s.withdrawn) == 0
	}
	party := calls[0].Peer.ID
	for _, c := range calls[1:] {
		if party == "" || c.Peer.ID != party {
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

func (s *Session) takeQuestion(m wire.Message, origin *call) {
	answer := s.options.Answer
	causes, sure := s.causes(origin)
	switch {
	case m.Method == wire.Ping:
		answer = func(context.Context, string, json.RawMessage) (json.RawMessage, error) { return wire.Empty, nil }
	case m.Method == wire.ListRoots: // they hold for the whole session, so no one client may set them
		causes = nil
	case sure && len(causes) > 0:
		answer = s.answererOf(causes[0].Peer)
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
		if s.takeOpenQuestion(m.ID) != nil { // one that the server withdrew gets no answer
			s.tell(wire.Response(m.ID, withTaskOf(m.Params, result), err))
		}
	}()
}

// takeOpenQuestion forgets a question. It returns what cancels it, or nil if it was not open.
func (s *Session) takeOpenQuestion(id json.RawMessage) context.CancelFunc {
	s.mu.Lock()
	defer s.mu.Unlock()
	cancel := s.questions[string(id)]
	delete(s.questions, string(id))
	return cancel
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
