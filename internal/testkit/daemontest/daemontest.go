// Package daemontest lets a test use the daemon's clients with no perch binary.
// [Start] stands in for the daemon of a home, and [Main] lets the test's own
// binary become the real one.
package daemontest

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"perch/internal/api"
	"perch/internal/daemon"
	"perch/internal/home"
	"perch/internal/httpx"
	"perch/internal/proc"
	kit "perch/internal/testkit"
)

// Main is the TestMain of a package whose code may start perch in the background, and
// so starts the test's binary. That then is the daemon for "serve", and fails for any other command.
func Main(m *testing.M) {
	if len(os.Args) < 2 || strings.HasPrefix(os.Args[1], "-") {
		m.Run()
		return
	}
	h, err := home.Locate()
	if os.Args[1] != "serve" {
		err = errors.New("this is a test")
	}
	if err == nil {
		err = daemon.Run(context.Background(), h, daemon.Options{})
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "perch:", err)
		os.Exit(1)
	}
}

// Start serves the socket of h until the test ends, or it is told to shut down. It
// describes itself as running does. The test adds other routes to the returned mux.
func Start(t *testing.T, h home.Home, running api.Daemon) *http.ServeMux {
	t.Helper()
	release, err := proc.Lock(t.Context(), daemon.LockPath(h), time.Second)
	kit.Must(t, err)
	socket, err := httpx.ListenSocket(h.Socket())
	kit.Must(t, err)
	if running.Build.ID == "" {
		running.Build, _ = proc.Self() // Any other build would be replaced.
	}
	mux := http.NewServeMux()
	server := httpx.Serve(socket, mux)
	stop := sync.OnceFunc(func() {
		_ = server.Close()
		release()
	})
	t.Cleanup(stop)
	Answer(mux, api.Describe, running)
	api.Shutdown.Serve(mux, func(context.Context, api.None) (api.None, error) {
		stop()
		return api.None{}, nil
	})
	return mux
}

// Answer has mux answer a route with out. The channel holds the requests.
func Answer[In, Out any](mux *http.ServeMux, route api.Route[In, Out], out Out) <-chan In {
	requests := make(chan In, 100)
	route.Serve(mux, func(_ context.Context, in In) (Out, error) {
		select {
		case requests <- in:
		default: // A route that is polled must not block on a test that never looks.
		}
		return out, nil
	})
	return requests
}
