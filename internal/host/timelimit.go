package host

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"time"

	"perch/internal/host/link"
)

var errTimedOut = errors.New("it timed out")

// timeLimit ends a call that takes too long. The time that a person takes over a question does not count.
type timeLimit struct {
	limit  time.Duration
	timer  *time.Timer
	cancel context.CancelCauseFunc

	mu        sync.Mutex
	questions int
}

func startTimeLimit(ctx context.Context, limit time.Duration) (context.Context, *timeLimit) {
	ctx, cancel := context.WithCancelCause(ctx)
	return ctx, &timeLimit{limit: limit, cancel: cancel, timer: time.AfterFunc(limit, func() {
		cancel(fmt.Errorf("%w after %v; raise the server's timeout in config.yaml if it needs longer", errTimedOut, limit))
	})}
}

func (t *timeLimit) stop() {
	t.timer.Stop()
	t.cancel(nil)
}

// pause stops the clock until resume is called. It then starts from zero.
func (t *timeLimit) pause() (resume func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.questions++
	t.timer.Stop()
	return func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		t.questions--
		if t.questions == 0 {
			t.timer.Reset(t.limit)
		}
	}
}

// pausedBy returns the client with questions that stop the clock.
func (t *timeLimit) pausedBy(client link.Client) link.Client {
	if answer := client.Answer; answer != nil {
		client.Answer = func(ctx context.Context, method string, params json.RawMessage) (json.RawMessage, error) {
			defer t.pause()()
			return answer(ctx, method, params)
		}
	}
	return client
}

// sparing returns the caller for the calls that this one leads to: its approvals
// stop the clock, and it has asked nobody about those calls.
func (t *timeLimit) sparing(caller Caller) Caller {
	inner := Caller{Name: caller.Name, Elicit: caller.Elicit, Sample: caller.Sample, AtDesk: caller.AtDesk || caller.Client != nil}
	if caller.Ask != nil {
		inner.Ask = func(ctx context.Context, question Question) (Answer, error) {
			defer t.pause()()
			return caller.Ask(ctx, question)
		}
	}
	return inner
}
