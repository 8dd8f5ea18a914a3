// Package httpx holds the HTTP helpers that perch's servers and clients share:
// listeners on loopback ports and owner-only sockets, the checks that keep web
// pages and strangers out, the writing of JSON and server-sent [Events], and
// requests that keep their secrets to one origin.
package httpx

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"perch/internal/home"
)

// Loopback is the address that perch listens on unless told otherwise.
const Loopback = "127.0.0.1"

// portsTried is how far [ListenFrom] looks for a free port.
const portsTried = 100

// ListenFrom listens on port, or on the next free one. Port 0 is any free port.
func ListenFrom(host string, port int) (net.Listener, error) {
	var err error
	for candidate := port; candidate < port+portsTried && candidate <= 65535; candidate++ {
		var listener net.Listener
		if listener, err = Listen(host, candidate); err == nil {
			return listener, nil
		}
	}
	return nil, fmt.Errorf("no port from %d on is free: %w", port, err)
}

// Listen listens on exactly this port, unless another program answers there.
func Listen(host string, port int) (net.Listener, error) {
	// Windows and the BSDs let a second program bind a taken port in some
	// cases, and "localhost" may reach a program that took only ::1.
	if ip := net.ParseIP(host); port != 0 && (IsLoopback(host) || ip.IsUnspecified()) {
		for _, local := range []string{Loopback, "::1"} {
			if conn, err := net.DialTimeout("tcp", net.JoinHostPort(local, strconv.Itoa(port)), 100*time.Millisecond); err == nil {
				_ = conn.Close()
				return nil, fmt.Errorf("port %d is taken by another program", port)
			}
		}
	}
	return net.Listen("tcp", net.JoinHostPort(host, strconv.Itoa(port)))
}

// Port is the TCP port that a listener has.
func Port(listener net.Listener) int {
	return listener.Addr().(*net.TCPAddr).Port
}

// FreePort returns a loopback port for a child to listen on.
func FreePort() (int, error) {
	listener, err := Listen(Loopback, 0)
	if err != nil {
		return 0, err
	}
	defer listener.Close()
	return Port(listener), nil
}

// ListenSocket listens on a socket in an owner-only folder, replacing a stale
// one. The caller must hold the lock that makes it the socket's only owner.
func ListenSocket(path string) (net.Listener, error) {
	if err := home.MakePrivate(filepath.Dir(path)); err != nil {
		return nil, err
	}
	_ = os.Remove(path)
	listener, err := net.Listen("unix", path)
	if err != nil {
		return nil, err
	}
	if err := os.Chmod(path, 0o600); err != nil {
		_ = listener.Close()
		return nil, err
	}
	return listener, nil
}

// SocketClient returns a client that sends every request to the socket at
// path, provided that its folder is the user's own.
func SocketClient(path string) *http.Client {
	return &http.Client{Transport: &http.Transport{
		DisableKeepAlives: true, // The next request may be for the next daemon.
		DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
			if _, err := os.Lstat(path); err != nil {
				return nil, &net.OpError{Op: "dial", Net: "unix", Err: err}
			}
			if err := home.MakePrivate(filepath.Dir(path)); err != nil {
				return nil, err
			}
			return new(net.Dialer).DialContext(ctx, "unix", path)
		},
	}}
}

// Serve answers requests on listener in the background, until the server is closed.
func Serve(listener net.Listener, handler http.Handler) *http.Server {
	server := &http.Server{Handler: handler, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute}
	go func() { _ = server.Serve(listener) }()
	return server
}

// Drain closes a server once its requests are answered, or after grace.
func Drain(server *http.Server, grace time.Duration) {
	ctx, cancel := context.WithTimeout(context.Background(), grace)
	defer cancel()
	_ = server.Shutdown(ctx)
	_ = server.Close()
}
