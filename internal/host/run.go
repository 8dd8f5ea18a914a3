package host

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"perch/internal/backoff"
	"perch/internal/logfile"
	"perch/internal/mcp/oauth"
	"perch/internal/mcp/wire"
	"perch/internal/plain"
)

const (
	// A server that ends is started again at once, and then after a pause that doubles up to the longest.
	firstPause   = 250 * time.Millisecond
	longestPause = time.Minute
	// briefPause is the longest through which calls wait, and the tools stay on offer.
	briefPause = 2 * time.Second
)

// run is the server's goroutine, which alone opens and closes its connections.
func (s *Server) run() {
	for s.lifetime.Err() == nil {
		ctx, abandon := context.WithCancel(s.lifetime)
		s.host.mu.Lock()
		l := s.launch
		s.abandon = abandon
		s.host.mu.Unlock()
		if !l.disabled && l.problem == "" {
			s.keepConnected(ctx, l)
		}
		<-ctx.Done()
	}
}

// update changes the server's state, unless the launch that ctx belongs to was abandoned.
func (s *Server) update(ctx context.Context, change func()) {
	var newTools, newConnection bool
	s.host.mu.Change(func() {
		if ctx.Err() != nil {
			return
		}
		offered, conn := s.offering, s.conn
		change()
		newTools = offered != s.offering
		newConnection = conn == nil || conn != s.conn
		if newTools {
			s.host.catalog = nil
		}
	})
	if newTools && newConnection {
		s.host.announceLists(s)
	} else if newTools {
		s.host.announce(Notice{From: s, Method: wire.ToolsChanged})
	}
}

func (s *Server) fail(ctx context.Context, state State, problem string) {
	s.update(ctx, func() {
		s.state, s.problem, s.tried = state, problem, true
		s.conn, s.offering = nil, nil
	})
}

func (s *Server) keepConnected(ctx context.Context, l launch) {
	log, err := logfile.Open(LogPath(s.host.home, s.name))
	if err != nil {
		s.fail(ctx, Failed, err.Error())
		return
	}
	defer log.Close()
	pauses := backoff.Backoff{First: firstPause, Longest: longestPause}
	for pause := time.Duration(0); ctx.Err() == nil; pause = pauses.Next() {
		var recent logfile.Recent
		began := time.Now()
		wasReady, err := s.serve(ctx, l, io.MultiWriter(log, &recent))
		if wasReady && time.Since(began) > min(10*pause, longestPause) {
			pause = 0
			pauses.Reset()
		}
		problem := s.host.secretsOf(l).Text(plain.Line(err.Error()))
		if lines := recent.Lines(); len(lines) > 0 {
			problem += ": " + plain.Excerpt(strings.Join(lines[max(0, len(lines)-3):], " | "), 400)
		}
		switch _, needsLogin := errors.AsType[*oauth.NeedsLoginError](err); {
		case errors.Is(err, ErrHostsItself):
			s.fail(ctx, Failed, err.Error())
			return
		case needsLogin: // a login restarts it
			s.fail(ctx, NeedsLogin, problem)
			pause = longestPause
		case !wasReady || pause > briefPause:
			s.fail(ctx, Failed, problem)
		}
		_ = backoff.Sleep(ctx, pause) // the loop's condition sees the end of ctx
	}
}

// serve keeps one connection, and its list of tools, and returns why it ended.
func (s *Server) serve(ctx context.Context, l launch, log io.Writer) (wasReady bool, err error) {
	timedOut := fmt.Errorf("it did not answer within %v; raise its startup_timeout if it is only slow", l.startupTimeout)
	starting, cancel := context.WithTimeoutCause(ctx, l.startupTimeout, timedOut)
	defer cancel()
	conn, err := s.connect(starting, l, log)
	if err != nil {
		return false, err
	}
	defer conn.close()
	offered, err := s.list(starting, conn)
	if err != nil {
		return false, cmp.Or(context.Cause(starting), conn.explain(err))
	}
	s.remember(offered)
	s.update(ctx, func() {
		s.state, s.problem, s.tried = Ready, "", true
		s.conn, s.offering = conn, offered
	})
	go s.resubscribe(conn)

	for {
		select {
		case <-ctx.Done():
			return true, ctx.Err()
		case <-conn.Done():
			// Its tools stay on offer: a call waits for the restart.
			s.update(ctx, func() { s.state, s.conn = Starting, nil })
			return true, conn.explain(conn.Err())
		case <-conn.toolsChanged:
			if fresh := s.relist(ctx, conn); fresh != nil {
				offered = fresh
				s.adopt(ctx, offered)
			}
		case <-conn.toolsExpired:
			// To announce a list that is the same would have clients ask for it, again and again.
			if fresh := s.relist(ctx, conn); fresh != nil && !slices.Equal(fresh.Definitions, offered.Definitions) {
				offered = fresh
				s.adopt(ctx, offered)
			}
		}
	}
}
