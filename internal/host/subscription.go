package host

import "context"

// subscription is one resource that any number of clients follow.
type subscription struct {
	followers int
	conn      *connection
	stop      func()
}

// Subscribe has the changes of a resource announced, across restarts too, until stop is called.
func (s *Server) Subscribe(ctx context.Context, uri string) (stop func(), err error) {
	ctx, timeout := startTimeout(ctx, min(s.Entry().Timeout, ListGrace))
	defer timeout.Stop(nil)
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
		followed.followers--
		if followed.followers == 0 {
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
