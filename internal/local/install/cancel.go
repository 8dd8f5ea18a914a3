package install

import (
	"context"
	"errors"
	"os"
	"time"

	"perch/internal/home"
	"perch/internal/proc"
)

// cancelRequest is a file that asks the running job to end, since its pid must never be signalled.
func cancelRequest(h home.Home) string { return h.State("install.cancel") }

const cancelPoll = 100 * time.Millisecond

// Cancel interrupts a home's install, whichever process runs it, and waits for its end. It can be resumed.
func Cancel(ctx context.Context, h home.Home) error {
	if err := os.WriteFile(cancelRequest(h), nil, 0o600); err != nil {
		return err
	}
	defer os.Remove(cancelRequest(h))
	for deadline := time.Now().Add(30 * time.Second); proc.Alive(jobLock(h)); time.Sleep(cancelPoll) {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if time.Now().After(deadline) {
			return errors.New("the install does not end; see `perch logs install`")
		}
	}
	return nil
}

// Cancellable returns a context that [Cancel] ends. stop must be called when the job is over.
func (j *Job) Cancellable(ctx context.Context) (_ context.Context, stop func()) {
	_ = os.Remove(cancelRequest(j.home)) // one that a crash left behind
	ctx, stop = context.WithCancel(ctx)
	go func() {
		for ; ctx.Err() == nil; time.Sleep(cancelPoll) {
			if _, err := os.Stat(cancelRequest(j.home)); err == nil {
				stop()
			}
		}
	}()
	return ctx, stop
}
