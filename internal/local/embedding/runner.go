// Package embedding turns texts into vectors: with the small model on this
// machine, or through an OpenAI-compatible endpoint.
package embedding

import (
	"context"
	"errors"
	"fmt"
	"time"

	"perch/internal/home"
	"perch/internal/watch"
)

const (
	// idleTimeout is how long an unused engine keeps its memory.
	idleTimeout = 5 * time.Minute
	// answerTimeout bounds a start or a request, so that a model that hangs counts as failed.
	answerTimeout = 2 * time.Minute
)

var (
	errClosed  = errors.New("perch is shutting down")
	errTimeout = fmt.Errorf("it did not answer in %v", answerTimeout)
)

// server is a running engine.
type server interface {
	Embed(ctx context.Context, texts []string) ([][]float32, error)
	Done() <-chan struct{}
	Err() error
	Stop()
}

// Runner runs the installed embedding model while it is in use.
type Runner struct {
	launch   func(context.Context) (server, error)
	lifetime context.Context
	close    context.CancelCauseFunc

	state    watch.Monitor
	current  *run
	users    int
	lastUsed time.Time
}

// run is one life of the engine. It is starting until it has a server or an error.
type run struct {
	server server
	err    error
	end    context.CancelCauseFunc
}

// NewRunner returns a runner that has started nothing.
func NewRunner(h home.Home) *Runner {
	return newRunner(func(ctx context.Context) (server, error) { return launch(ctx, h) })
}

func newRunner(launch func(context.Context) (server, error)) *Runner {
	r := &Runner{launch: launch}
	r.lifetime, r.close = context.WithCancelCause(context.Background())
	return r
}

// Embed returns a vector for each text. It starts the engine if need be, and
// that goes on even if ctx ends, so that the next call finds it ready.
func (r *Runner) Embed(ctx context.Context, texts []string) ([][]float32, error) {
	r.state.Change(func() { r.users++ })
	defer r.state.Change(func() { r.users, r.lastUsed = r.users-1, time.Now() })
	var used *run
	var ready server
	var failure error
	if err := r.state.Await(ctx, func() bool {
		if failure = context.Cause(r.lifetime); failure != nil {
			return true
		}
		if used == nil && r.current != nil && r.current.err != nil {
			return false // its engine is stopping
		}
		if used == nil {
			used = r.start()
		}
		ready, failure = used.server, used.err
		return ready != nil || failure != nil
	}); err != nil || failure != nil {
		return nil, errors.Join(err, failure)
	}
	ctx, cancel := context.WithTimeoutCause(ctx, answerTimeout, errTimeout)
	defer cancel()
	vectors, err := ready.Embed(ctx, texts)
	if errors.Is(err, errTimeout) {
		used.end(err)
	}
	return vectors, err
}

// start returns the current run, or a new one. The caller holds the lock.
func (r *Runner) start() *run {
	if r.current == nil {
		ctx, end := context.WithCancelCause(r.lifetime)
		r.current = &run{end: end}
		go r.serve(ctx, r.current)
	}
	return r.current
}

func (r *Runner) serve(ctx context.Context, this *run) {
	defer r.state.Change(func() { r.current = nil })
	defer this.end(nil)
	started, err := r.launch(ctx)
	r.state.Change(func() { this.server, this.err = started, err })
	if err != nil {
		return
	}
	defer started.Stop()
	for wait := idleTimeout; err == nil; {
		select {
		case <-ctx.Done():
			err = context.Cause(ctx)
		case <-started.Done():
			err = started.Err()
		case <-time.After(wait):
		}
		r.state.Change(func() {
			wait = idleTimeout
			if r.users == 0 {
				wait -= time.Since(r.lastUsed)
			}
			if err == nil && wait <= 0 {
				err = errors.New("it was idle")
			}
			this.err = err
		})
	}
}

// Close ends the engine for good.
func (r *Runner) Close() {
	r.close(errClosed)
	_ = r.state.Await(context.Background(), func() bool { return r.current == nil })
}
