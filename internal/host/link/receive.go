package link

import (
	"encoding/json"

	"perch/internal/mcp/wire"
)

// receive takes a message from the server. origin is the call on whose stream
// it came, where the transport has such streams. It never blocks.
func (s *Session) receive(m wire.Message, origin *call) {
	switch {
	case m.IsResponse():
		if c := s.callNamed(m.ID); c != nil {
			c.settle(m)
		}
	case m.IsRequest():
		s.takeQuestion(m, origin)
	default:
		s.takeNotice(m, origin)
	}
}

// settle gives a call its answer, and drops a second one.
func (c *call) settle(response wire.Message) {
	select {
	case c.reply <- response:
	default:
	}
}

// callNamed takes an id as a number, or as the string that some servers make of it.
func (s *Session) callNamed(id json.RawMessage) *call {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.calls[wire.View(id).String()]
}

func (s *Session) takeNotice(m wire.Message, origin *call) {
	params := wire.ObjectOf(m.Params)
	switch m.Method {
	case wire.Progress:
		if c := s.callNamed(params.Get(wire.MetaProgress)); c != nil && c.token != nil && c.Peer.Notify != nil {
			c.Peer.Notify(m.Method, params.With(wire.MetaProgress, c.token).JSON())
		}
	case wire.Acknowledged:
		if c := s.callNamed(params.Inner("_meta").Get(wire.MetaSubscription)); c != nil && c.Peer.Notify != nil {
			c.Peer.Notify(m.Method, m.Params)
		}
	case wire.Cancelled:
		s.takeCancellation(params.Get("requestId"))
	case wire.Log:
		causes, sure := s.causes(origin)
		if sure && len(causes) > 0 && causes[0].Peer.Notify != nil {
			causes[0].Peer.Notify(m.Method, m.Params)
		}
		s.options.Notify(m.Method, m.Params, len(causes) > 0 || !sure)
	default:
		s.options.Notify(m.Method, m.Params, false)
	}
}

// takeCancellation withdraws a question of the server. A modern one has none, and ends a subscription in this way.
func (s *Session) takeCancellation(id json.RawMessage) {
	if cancel := s.takeOpenQuestion(id); cancel != nil {
		cancel()
	} else if c := s.callNamed(id); c != nil && c.Method == wire.Listen {
		c.settle(wire.Response(id, nil, ErrClosed))
	}
}
