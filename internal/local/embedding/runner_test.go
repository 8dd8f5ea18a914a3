package embedding

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	kit "perch/internal/testkit"
)

// engines launches stand-ins that take a second to start. The text "crash" ends one, and "hang" gets no answer.
type engines struct {
	started, running atomic.Int32
	broken           atomic.Bool
}

type standIn struct {
	*engines
	done chan struct{}
}

func (e *engines) launch(context.Context) (server, error) {
	if time.Sleep(time.Second); e.broken.Load() {
		return nil, errors.New("no such file")
	}
	e.started.Add(1)
	e.running.Add(1)
	return standIn{e, make(chan struct{})}, nil
}

func (s standIn) Embed(ctx context.Context, texts []string) ([][]float32, error) {
	switch texts[0] {
	case "crash":
		close(s.done)
		return nil, s.Err()
	case "hang":
		<-ctx.Done()
	}
	return [][]float32{{1}}, context.Cause(ctx)
}

func (s standIn) Done() <-chan struct{} { return s.done }
func (s standIn) Err() error            { return errors.New("it crashed") }
func (s standIn) Stop()                 { s.running.Add(-1) }

func (e *engines) expect(t *testing.T, started, running int32) {
	t.Helper()
	if synctest.Wait(); e.started.Load() != started || e.running.Load() != running {
		t.Fatalf("%d engines were started and %d run, want %d and %d", e.started.Load(), e.running.Load(), started, running)
	}
}

func embed(ctx context.Context, r *Runner, text string) error {
	_, err := r.Embed(ctx, []string{text})
	return err
}

func TestTheEngineRunsOnlyWhileItIsUsed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var e engines
		r := newRunner(e.launch)
		time.Sleep(time.Hour)
		e.expect(t, 0, 0)

		impatient, cancel := context.WithTimeout(t.Context(), time.Millisecond)
		defer cancel()
		kit.Fails(t, embed(impatient, r, "a"), "deadline")
		for range 3 {
			time.Sleep(idleTimeout - time.Second)
			e.expect(t, 1, 1)
			kit.Must(t, embed(t.Context(), r, "a"))
		}
		time.Sleep(idleTimeout)
		e.expect(t, 1, 0)

		kit.Must(t, embed(t.Context(), r, "a"))
		r.Close()
		kit.Fails(t, embed(t.Context(), r, "a"), "shutting down")
		e.expect(t, 2, 0)
	})
}

func TestAnEngineThatFailsIsReplaced(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var e engines
		r := newRunner(e.launch)
		defer r.Close()
		e.broken.Store(true)
		kit.Fails(t, embed(t.Context(), r, "a"), "no such file")
		e.broken.Store(false)
		kit.Fails(t, embed(t.Context(), r, "crash"), "crashed")
		e.expect(t, 1, 0)
		kit.Fails(t, embed(t.Context(), r, "hang"), "did not answer")
		e.expect(t, 2, 0)
		kit.Must(t, embed(t.Context(), r, "a"))
	})
}
