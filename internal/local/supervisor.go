package local

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"time"

	"perch/internal/config"
	"perch/internal/home"
	"perch/internal/local/chat"
	"perch/internal/local/engine"
	"perch/internal/local/front"
	"perch/internal/local/prompted"
	"perch/internal/logfile"
	"perch/internal/proc"
	"perch/internal/watch"
)

// plan is what a supervisor keeps running. Equal plans need no restart.
type plan struct {
	model    string
	program  engine.Program // its Env is only the user's settings for the engine
	launch   engine.Launch
	settings config.Local
}

func (p plan) programIn(base proc.Env) engine.Program {
	program := p.program
	program.Env = base.With(program.Env)
	return program
}

const (
	firstBackOff = 500 * time.Millisecond
	// mostFailures in a row end the restarts; an engine that ran for steadyAfter ends the row.
	mostFailures = 6
	steadyAfter  = time.Minute
)

// supervisor keeps one model available: it restarts an engine that crashed,
// stops one that is idle, and wakes it for the next request. Its goroutine alone
// starts and stops the engine.
type supervisor struct {
	plan   plan
	launch func(context.Context) (engine.Server, error)
	// lifetime ends with stop.
	lifetime context.Context
	cancel   context.CancelFunc
	done     chan struct{}

	mu       watch.Monitor
	state    State
	server   engine.Server // nil unless it can answer now
	info     engine.Info
	asleep   bool
	failure  error
	restarts int
	users    int // requests that run or wait
	lastUsed time.Time
}

// supervise starts loading a plan's model.
func supervise(h home.Home, p plan) (*supervisor, error) {
	env, err := config.ChildEnv(h)
	if err != nil {
		return nil, err
	}
	log, err := logfile.Open(h.Log("server"))
	if err != nil {
		return nil, err
	}
	launch := p.launch
	launch.Log, launch.Scratch = log, h.Runtime(scratchDir, rand.Text()[:8])
	return newSupervisor(p, func(ctx context.Context) (engine.Server, error) {
		_, _ = fmt.Fprintf(log, "%s perch: starting %s in %s\n", time.Now().Format(time.DateTime), p.model, p.program.Path)
		return p.programIn(env).Start(ctx, launch)
	}, func() { _ = log.Close() }), nil
}

// scratchDir, in the runtime folder, holds the working folders of running engines.
const scratchDir = "scratch"

func newSupervisor(p plan, launch func(context.Context) (engine.Server, error), cleanUp func()) *supervisor {
	ctx, cancel := context.WithCancel(context.Background())
	s := &supervisor{plan: p, launch: launch, lifetime: ctx, cancel: cancel, done: make(chan struct{}), state: Loading}
	go func() {
		defer close(s.done)
		defer cleanUp()
		s.run(ctx)
		s.mu.Change(func() { s.state, s.asleep = Stopped, false })
	}()
	return s
}

func (s *supervisor) run(ctx context.Context) {
	everLoaded := false
	for failures := 0; ; {
		server, err := s.launch(ctx)
		if err == nil {
			everLoaded = true
			began := time.Now()
			err = s.serve(ctx, server)
			if time.Since(began) > steadyAfter {
				failures = 0
			}
		}
		if ctx.Err() != nil {
			return
		}
		if err == nil { // asleep
			if s.mu.Await(ctx, func() bool { return s.users > 0 }) != nil {
				return
			}
			s.mu.Change(func() { s.state, s.asleep = Loading, false })
			continue
		}
		failures++
		s.mu.Change(func() { s.state, s.failure = Loading, fmt.Errorf("%w (see `perch logs`)", err) })
		// A model that never loaded will not load on the next try either.
		if !everLoaded || failures >= mostFailures {
			return
		}
		select {
		case <-time.After(firstBackOff << (failures - 1)):
			s.mu.Change(func() { s.restarts++ })
		case <-ctx.Done():
			return
		}
	}
}

// serve offers server until it crashes, which is an error, or is idle, or ctx ends.
func (s *supervisor) serve(ctx context.Context, server engine.Server) error {
	defer server.Stop()
	s.mu.Change(func() {
		s.state, s.lastUsed = Ready, time.Now()
		s.server, s.info = server, server.Info()
	})
	defer s.mu.Change(func() { s.server = nil })
	for {
		var idle <-chan time.Time
		var asleep bool
		changed := s.mu.Look(func() {
			timeout := s.plan.settings.IdleTimeout
			if timeout <= 0 || s.users > 0 {
				return
			}
			if left := timeout - time.Since(s.lastUsed); left > 0 {
				idle = time.After(left)
				return
			}
			asleep = true
			s.server, s.asleep = nil, true // under the lock, so that no request slips in
		})
		if asleep {
			return nil
		}
		select {
		case <-ctx.Done():
			return nil
		case <-server.Done():
			return server.Err()
		case <-changed:
		case <-idle:
		}
	}
}

// awaitState waits until usable is true, or the supervisor has given up.
func (s *supervisor) awaitState(ctx context.Context, usable func() bool) error {
	var failure error
	err := s.mu.Await(ctx, func() bool {
		if s.state == Stopped {
			failure = cmp.Or(s.failure, errStopped)
		}
		return failure != nil || usable()
	})
	return cmp.Or(err, failure)
}

func (s *supervisor) awaitReady(ctx context.Context) error {
	return s.awaitState(ctx, func() bool { return s.state == Ready })
}

// Chat implements [chat.Model].
func (s *supervisor) Chat(ctx context.Context, request chat.Request, emit func(chat.Delta)) (chat.Outcome, error) {
	s.mu.Change(func() { s.users++ })
	defer s.mu.Change(func() {
		s.users--
		s.lastUsed = time.Now()
	})
	var server engine.Server
	err := s.awaitState(ctx, func() bool {
		server = s.server
		return server != nil
	})
	if err != nil {
		return chat.Outcome{}, err
	}
	if !server.Info().TakesTools(request) {
		return prompted.Model{Plain: server}.Chat(ctx, request, emit)
	}
	return server.Chat(ctx, request, emit)
}

func (s *supervisor) busy() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.users > 0
}

// drain waits until no request is left, or ctx ends.
func (s *supervisor) drain(ctx context.Context) {
	_ = s.mu.Await(ctx, func() bool { return s.users == 0 })
}

// stop ends the engine and waits for that. It does nothing on nil.
func (s *supervisor) stop() {
	if s != nil {
		s.cancel()
		<-s.done
	}
}

func (s *supervisor) status() Status {
	s.mu.Lock()
	defer s.mu.Unlock()
	status := Status{
		State: s.state, Asleep: s.asleep, Restarts: s.restarts, Offload: s.info.Offload,
		Model: s.plan.model, ModelID: front.ModelID, Context: s.plan.launch.Context, RPC: s.plan.launch.RPC,
	}
	if s.info.Context > 0 {
		status.Context, status.Tools = s.info.Context, "prompted"
	}
	if s.info.NativeTools {
		status.Tools = "native"
	}
	if s.failure != nil {
		status.Error = s.failure.Error()
	}
	return status
}
