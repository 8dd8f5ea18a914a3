package engine

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	kit "perch/internal/testkit"
)

type fakeProcess struct {
	done    chan struct{}
	stopped atomic.Bool
}

func (p *fakeProcess) Done() <-chan struct{} { return p.done }
func (p *fakeProcess) Err() error            { return errors.New("it ran out of memory") }
func (p *fakeProcess) Stop()                 { p.stopped.Store(true) }

// rig supervises engines that take a second to start, or two minutes more while slow is set.
type rig struct {
	*Supervisor[*fakeProcess]
	launched     chan *fakeProcess
	broken, slow atomic.Bool
}

func supervised(t *testing.T, policy Policy, test func(*testing.T, *rig)) {
	synctest.Test(t, func(t *testing.T) {
		r := &rig{launched: make(chan *fakeProcess, 100)}
		r.Supervisor = Supervise(policy, func(context.Context) (*fakeProcess, error) {
			if time.Sleep(time.Second); r.broken.Load() {
				return nil, errors.New("no such file")
			}
			if r.slow.Load() {
				time.Sleep(2 * time.Minute)
			}
			process := &fakeProcess{done: make(chan struct{})}
			r.launched <- process
			return process, nil
		})
		defer r.Stop(errors.New("the test is over"))
		test(t, r)
	})
}

// useFor fails if the engine is stopped meanwhile.
func (r *rig) useFor(ctx context.Context, length time.Duration) error {
	return r.Use(ctx, func(process *fakeProcess) error {
		if time.Sleep(length); process.stopped.Load() {
			return errors.New("it was stopped in mid-answer")
		}
		return nil
	})
}

func TestAnIdleEngineSleepsAndWakesOnDemand(t *testing.T) {
	supervised(t, Policy{IdleTimeout: 10 * time.Minute}, func(t *testing.T, r *rig) {
		for range 2 {
			kit.Must(t, r.useFor(t.Context(), time.Hour))
			process := <-r.launched
			if time.Sleep(9 * time.Minute); process.stopped.Load() {
				t.Fatal("the engine was stopped early")
			}
			time.Sleep(2 * time.Minute)
			kit.Must(t, r.AwaitLoaded(t.Context()))
			if !process.stopped.Load() || r.State().Phase != Asleep || len(r.launched) > 0 {
				t.Fatalf("an idle engine is %+v", r.State())
			}
		}
	})
}

func TestACrashedEngineRestartsWithBackOffUntilItIsHopeless(t *testing.T) {
	supervised(t, Policy{}, func(t *testing.T, r *rig) {
		crash := func(process *fakeProcess, wantPause time.Duration) *fakeProcess {
			t.Helper()
			close(process.done)
			crashed, next := time.Now(), <-r.launched
			if pause := time.Since(crashed) - time.Second; pause != wantPause {
				t.Fatalf("it restarted after %v, want %v", pause, wantPause)
			}
			return next
		}
		process := crash(crash(<-r.launched, 500*time.Millisecond), time.Second)
		time.Sleep(2 * time.Minute) // which ends the row
		for i := range maxCrashes - 1 {
			process = crash(process, 500*time.Millisecond<<i)
		}
		close(process.done)
		if synctest.Wait(); r.State().Phase != Stopped || r.State().Restarts != maxCrashes+1 {
			t.Errorf("got %+v", r.State())
		}
		kit.Fails(t, r.useFor(t.Context(), 0), "out of memory")
	})
}

func TestAUseWaitsForARestart(t *testing.T) {
	supervised(t, Policy{}, func(t *testing.T, r *rig) {
		close((<-r.launched).done)
		synctest.Wait()
		kit.Must(t, r.useFor(t.Context(), time.Second))
	})
}

func TestAModelThatNeverLoadedIsNotTriedAgain(t *testing.T) {
	supervised(t, Policy{}, func(t *testing.T, r *rig) {
		r.broken.Store(true)
		kit.Fails(t, r.AwaitLoaded(t.Context()), "no such file")
		r.broken.Store(false)
		kit.Fails(t, r.useFor(t.Context(), 0), "no such file")
	})
}

func TestALazyEngineRunsOnlyOnceItIsUsed(t *testing.T) {
	supervised(t, Policy{Lazy: true}, func(t *testing.T, r *rig) {
		if time.Sleep(time.Hour); len(r.launched) > 0 {
			t.Fatal("it was started for nobody")
		}
		impatient, cancel := context.WithTimeout(t.Context(), time.Millisecond)
		defer cancel()
		kit.Fails(t, r.useFor(impatient, 0), "deadline")
		process := <-r.launched // the start went on
		r.Stop(errors.New("perch is shutting down"))
		if kit.Fails(t, r.useFor(t.Context(), 0), "shutting down"); !process.stopped.Load() {
			t.Error("the engine outlived its supervisor")
		}
	})
}

func TestALazyEngineThatFailsIsReplacedAtItsNextUse(t *testing.T) {
	supervised(t, Policy{Lazy: true}, func(t *testing.T, r *rig) {
		r.broken.Store(true)
		kit.Fails(t, r.useFor(t.Context(), 0), "no such file")
		r.broken.Store(false)
		for _, end := range []func(*fakeProcess){func(p *fakeProcess) { close(p.done) }, func(*fakeProcess) { r.Kill(errors.New("it hangs")) }} {
			kit.Must(t, r.useFor(t.Context(), 0))
			process := <-r.launched
			end(process)
			if time.Sleep(time.Hour); !process.stopped.Load() || len(r.launched) > 0 {
				t.Fatalf("after its end the engine is %+v", r.State())
			}
		}
	})
}

func TestASlowLoadDoesNotCountAsASteadyRun(t *testing.T) {
	supervised(t, Policy{}, func(t *testing.T, r *rig) {
		r.slow.Store(true)
		for range maxCrashes {
			close((<-r.launched).done)
		}
		if synctest.Wait(); r.State().Phase != Stopped {
			t.Errorf("after %d crashes at once it is %+v", maxCrashes, r.State())
		}
	})
}
