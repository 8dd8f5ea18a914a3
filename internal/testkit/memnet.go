package testkit

import (
	"context"
	"errors"
	"net"
	"net/http"
	"sync/atomic"
	"testing"
)

// MemoryServer is an HTTP server that is reached without the network, so that it works under testing/synctest.
type MemoryServer struct {
	// Client reaches the server, whatever the URL.
	Client *http.Client

	current atomic.Pointer[pipeListener]
}

// NewMemoryServer serves handler until the test ends.
func NewMemoryServer(t testing.TB, handler http.Handler) *MemoryServer {
	s := new(MemoryServer)
	s.Client = &http.Client{Transport: &http.Transport{DialContext: s.dial}}
	s.Start(handler)
	t.Cleanup(func() {
		s.Stop()
		s.Client.CloseIdleConnections()
	})
	return s
}

// Start serves handler, as a new process would after [MemoryServer.Stop].
func (s *MemoryServer) Start(handler http.Handler) {
	l := &pipeListener{server: &http.Server{Handler: handler}, conns: make(chan net.Conn), closed: make(chan struct{})}
	s.current.Store(l)
	go func() { _ = l.server.Serve(l) }()
}

// Stop breaks every connection, and refuses new ones.
func (s *MemoryServer) Stop() {
	if l := s.current.Swap(nil); l != nil {
		_ = l.server.Close()
	}
}

func (s *MemoryServer) dial(context.Context, string, string) (net.Conn, error) {
	if l := s.current.Load(); l != nil {
		near, far := net.Pipe()
		select {
		case l.conns <- far:
			return near, nil
		case <-l.closed:
		}
	}
	return nil, &net.OpError{Op: "dial", Err: errors.New("connection refused")}
}

type pipeListener struct {
	server *http.Server
	conns  chan net.Conn
	closed chan struct{}
}

func (l *pipeListener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.conns:
		return conn, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (l *pipeListener) Close() error {
	close(l.closed)
	return nil
}

func (*pipeListener) Addr() net.Addr { return &net.UnixAddr{Name: "memory"} }
