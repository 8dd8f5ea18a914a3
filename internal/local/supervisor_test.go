package local

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"perch/internal/config"
	"perch/internal/local/chat"
	"perch/internal/local/engine"
	kit "perch/internal/testkit"
)

// slowServer takes an hour over each answer.
type slowServer struct {
	done    chan struct{}
	stopped atomic.Bool
}

func (s *slowServer) Info() engine.Info     { return engine.Info{Context: 1, NativeTools: true} }
func (s *slowServer) Done() <-chan struct{} { return s.done }
func (s *slowServer) Err() error            { return errors.New("it ran out of memory") }
func (s *slowServer) Stop()                 { s.stopped.Store(true) }

func (s *slowServer) Chat(context.Context, chat.Request, func(chat.Delta)) (chat.Outcome, error) {
	time.Sleep(time.Hour)
	if s.stopped.Load() {
		return chat.Outcome{}, errors.New("it was stopped in mid-answer")
	}
	return chat.Outcome{}, nil
}

func superviseSlow(t *testing.T, idle time.Duration) (*supervisor, chan *slowServer) {
	launched := make(chan *slowServer, 100)
	s := newSupervisor(plan{settings: config.Local{IdleTimeout: idle}}, func(context.Context) (engine.Server, error) {
		server := &slowServer{done: make(chan struct{})}
		launched <- server
		return server, nil
	}, func() {})
	t.Cleanup(s.stop)
	return s, launched
}

func TestAnIdleEngineSleepsAndWakesOnDemand(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, launched := superviseSlow(t, 10*time.Minute)
		for range 2 {
			_, err := s.Chat(t.Context(), chat.Request{}, nil)
			kit.Must(t, err)
			server := <-launched
			time.Sleep(9 * time.Minute)
			if server.stopped.Load() {
				t.Fatal("the engine was stopped early")
			}
			time.Sleep(2 * time.Minute)
			if !server.stopped.Load() || !s.status().Asleep || s.status().State != Ready {
				t.Fatalf("an idle engine is %+v", s.status())
			}
		}
	})
}

func TestACrashedEngineRestartsWithBackOffUntilItIsHopeless(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, launched := superviseSlow(t, 0)
		server := <-launched
		for want := firstBackOff; want < firstBackOff<<(mostFailures-1); want *= 2 {
			close(server.done)
			crashed := time.Now()
			server = <-launched
			if time.Since(crashed) != want {
				t.Fatalf("it restarted after %v, want %v", time.Since(crashed), want)
			}
		}
		close(server.done)
		synctest.Wait()
		if status := s.status(); status.State != Stopped || status.Restarts != mostFailures-1 {
			t.Errorf("got %+v", status)
		}
		_, err := s.Chat(t.Context(), chat.Request{}, nil)
		kit.Fails(t, err, "out of memory", "perch logs")
	})
}
