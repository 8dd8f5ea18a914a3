package engine

import (
	"cmp"
	"context"
	"time"

	"perch/internal/backoff"
	"perch/internal/watch"
)

// Process is a running engine, as a [Supervisor] sees it.
type Process interface {
	// Done is closed when the engine has exited. Err then says why.
	Done() <-chan struct{}
	Err() error
	// Stop ends the engine and all its processes, and waits for that.
	Stop()
}

// Phase is where a [Supervisor] has its engine.
type Phase int

// The phases.
const (
	// Loading also covers the pause before a restart.
	Loading Phase = iota
	Ready
	// Asleep means that the engine does not run, and that the next use starts it.
	Asleep
	// Stopped is final.
	Stopped
)

// Policy says when a [Supervisor] starts and stops its engine.
type Policy struct {
	// IdleTimeout, if above zero, is how long an unused engine keeps its memory.
	IdleTimeout time.Duration
	// Lazy starts the engine only when it is used, also after a failure. Otherwise it
	// starts at once, and is restarted after a crash until that has happened too often.
	Lazy bool
}

// A crashed engine is given up after maxCrashes in a row. One that was ready for steadyAfter starts the count afresh.
const (
	maxCrashes  = 6
	steadyAfter = time.Minute
)

// Supervisor keeps one engine available. Its own goroutine alone starts and stops
// that engine. It is safe for concurrent use.
type Supervisor[P Process] struct {
	policy Policy
	launch func(context.Context) (P, error)
	cancel context.CancelCauseFunc
	done   chan struct{}

	mu    watch.Monitor
	state State[P]
	// failures counts all of them, so that a user who waits can tell a new one from an old one.
	failures int
	// killed is the cause that [Supervisor.Kill] gave for the running engine, if it was called.
	killed   error
	lastUsed time.Time
}

// State is a snapshot of a [Supervisor].
type State[P Process] struct {
	Phase Phase
	// Process is the engine that last became ready. It runs only in the phase [Ready].
	Process P
	// Failure is why an engine last crashed, or did not start.
	Failure  error
	Restarts int
	// Users counts the uses that run or wait.
	Users int
}

// Supervise returns a supervisor of the engines that launch starts. The caller must call [Supervisor.Stop].
func Supervise[P Process](policy Policy, launch func(context.Context) (P, error)) *Supervisor[P] {
	ctx, cancel := context.WithCancelCause(context.Background())
	s := &Supervisor[P]{policy: policy, launch: launch, cancel: cancel, done: make(chan struct{})}
	if policy.Lazy {
		s.state.Phase = Asleep
	}
	go func() {
		defer close(s.done)
		s.run(ctx)
		s.mu.Change(func() { s.state.Phase, s.state.Failure = Stopped, cmp.Or(context.Cause(ctx), s.state.Failure) })
	}()
	return s
}

func (s *Supervisor[P]) run(ctx context.Context) {
	pauses, everLoaded := backoff.Backoff{First: 500 * time.Millisecond, Longest: time.Minute}, false
	for s.mu.Await(ctx, func() bool { return s.state.Phase == Loading }) == nil && ctx.Err() == nil {
		process, err := s.launch(ctx)
		if err == nil {
			ready := time.Now()
			everLoaded, err = true, s.serve(ctx, process)
			if time.Since(ready) > steadyAfter {
				pauses.Reset()
			}
		} else {
			s.mu.Change(func() { s.fail(err) })
		}
		if err == nil || s.policy.Lazy {
			continue
		}
		// A model that never loaded will not load on the next try either.
		pause := pauses.Next()
		if !everLoaded || pauses.Failures() == maxCrashes || backoff.Sleep(ctx, pause) != nil {
			return
		}
		s.mu.Change(func() { s.state.Restarts++ })
	}
}

// fail runs under the lock.
func (s *Supervisor[P]) fail(err error) {
	s.failures++
	s.state.Phase, s.state.Failure = Loading, err
	if s.policy.Lazy {
		s.state.Phase = Asleep
	}
}

// serve offers an engine until it fails, which is the error, or falls asleep, or ctx ends.
func (s *Supervisor[P]) serve(ctx context.Context, process P) (err error) {
	defer process.Stop()
	s.mu.Change(func() { s.state.Phase, s.state.Process, s.killed, s.lastUsed = Ready, process, nil, time.Now() })
	for {
		var idle <-chan time.Time
		changed := s.mu.Look(func() {
			err = s.killed
			if s.policy.IdleTimeout > 0 && s.state.Users == 0 {
				idle = time.After(s.policy.IdleTimeout - time.Since(s.lastUsed))
			}
		})
		if err == nil {
			select {
			case <-changed:
			case <-process.Done():
				err = process.Err()
			case <-ctx.Done():
				s.mu.Change(func() { s.state.Phase = Loading }) // so that no user gets an engine that is stopping
				return nil
			case <-idle:
				if s.fallAsleep() {
					return nil
				}
			}
		}
		if err != nil {
			s.mu.Change(func() { s.fail(err) })
			return err
		}
	}
}

// fallAsleep reports false if a user has come meanwhile.
func (s *Supervisor[P]) fallAsleep() (asleep bool) {
	s.mu.Change(func() {
		if asleep = s.state.Users == 0; asleep {
			s.state.Phase = Asleep
		}
	})
	return asleep
}

// Use passes the engine to use, and first wakes it or waits for it. A start goes
// on even if ctx ends, so that the next use finds the engine ready.
func (s *Supervisor[P]) Use(ctx context.Context, use func(P) error) error {
	var earlier int
	s.mu.Change(func() {
		s.state.Users, earlier = s.state.Users+1, s.failures
		if s.state.Phase == Asleep {
			s.state.Phase = Loading
		}
	})
	defer s.mu.Change(func() { s.state.Users, s.lastUsed = s.state.Users-1, time.Now() })
	state, err := s.await(ctx, func() bool { return s.state.Phase != Loading || s.policy.Lazy && s.failures > earlier })
	switch {
	case err != nil:
		return err
	case state.Phase != Ready:
		return state.Failure
	}
	return use(state.Process)
}

// AwaitLoaded waits while the engine is loading, and fails if it has been given up. It wakes no engine.
func (s *Supervisor[P]) AwaitLoaded(ctx context.Context) error {
	state, err := s.await(ctx, func() bool { return s.state.Phase != Loading })
	if state.Phase == Stopped {
		return state.Failure
	}
	return err
}

// Drain waits until the engine has no user, or ctx ends.
func (s *Supervisor[P]) Drain(ctx context.Context) {
	_, _ = s.await(ctx, func() bool { return s.state.Users == 0 })
}

func (s *Supervisor[P]) await(ctx context.Context, met func() bool) (state State[P], err error) {
	err = s.mu.Await(ctx, func() bool {
		state = s.state
		return met()
	})
	return state, err
}

// State says how the engine is doing.
func (s *Supervisor[P]) State() State[P] { return watch.Read(&s.mu, &s.state) }

// Kill ends an engine that no longer answers. That counts as a crash.
func (s *Supervisor[P]) Kill(cause error) { s.mu.Change(func() { s.killed = cause }) }

// Stop ends the engine for good, and waits for that. Later uses fail with cause.
func (s *Supervisor[P]) Stop(cause error) {
	s.cancel(cause)
	<-s.done
}
