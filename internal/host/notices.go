package host

import (
	"context"
	"encoding/json"

	"perch/internal/rpc"
)

// Notice is a notification that belongs to no call.
type Notice struct {
	// From is nil for a change of the settings, which may have touched any server.
	From   *Server
	Method string
	Params json.RawMessage
}

// Listen passes every notice to take, which must not block, until stop is called.
func (h *Host) Listen(take func(Notice)) (stop func()) {
	h.listeners.Store(&take, nil)
	return func() { h.listeners.Delete(&take) }
}

func (h *Host) announce(notice Notice) {
	for take := range h.listeners.Range {
		(*take.(*func(Notice)))(notice)
	}
}

func (h *Host) announceLists(from *Server) {
	for _, method := range []string{rpc.ToolsChanged, rpc.PromptsChanged, rpc.ResourcesChanged} {
		h.announce(Notice{From: from, Method: method})
	}
}

// takeNotice gets what a connection sends unasked. claimed says that it belongs to a call.
func (s *Server) takeNotice(c *connection, method string, params json.RawMessage, claimed bool) {
	switch method {
	case rpc.ToolsChanged: // announced once they are listed again
		select {
		case c.toolsChanged <- struct{}{}:
		default:
		}
		return
	case rpc.Log:
		c.logf("[%s] %s", rpc.View(params).Get("level"), rpc.View(params).Get("data"))
	}
	if !claimed {
		s.host.announce(Notice{From: s, Method: method, Params: params})
	}
}

// WantLogs has a server of the first era send its log messages from now on.
func (s *Server) WantLogs(ctx context.Context) {
	s.host.mu.Lock()
	conn := s.conn
	s.host.mu.Unlock()
	if conn != nil {
		conn.WantLogs(ctx)
	}
}

// subscription is one resource that any number of clients follow.
type subscription struct {
	followers int
	conn      *connection
	stop      func()
}

// Subscribe has the changes of a resource announced, across restarts too, until stop is called.
func (s *Server) Subscribe(ctx context.Context, uri string) (stop func(), err error) {
	ctx, limit := startTimeLimit(ctx, min(s.Entry().Timeout, ListGrace))
	defer limit.stop()
	s.subscribing.Lock()
	defer s.subscribing.Unlock()
	followed := s.subscriptions[uri]
	if followed == nil {
		followed = new(subscription)
		if followed.conn, err = s.connection(ctx); err != nil {
			return nil, err
		}
		if followed.stop, err = followed.conn.Subscribe(ctx, uri); err != nil {
			return nil, err
		}
		s.subscriptions[uri] = followed
	}
	followed.followers++
	return func() {
		s.subscribing.Lock()
		defer s.subscribing.Unlock()
		if followed.followers--; followed.followers == 0 {
			delete(s.subscriptions, uri)
			followed.stop()
		}
	}, nil
}

func (s *Server) resubscribe(conn *connection) {
	ctx, cancel := context.WithTimeout(s.lifetime, ListGrace)
	defer cancel()
	s.subscribing.Lock()
	defer s.subscribing.Unlock()
	for uri, followed := range s.subscriptions {
		if followed.conn == conn {
			continue
		}
		if stop, err := conn.Subscribe(ctx, uri); err == nil {
			followed.conn, followed.stop = conn, stop
		}
	}
}
