package download

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"perch/internal/backoff"
)

// Retry repeats what fails for a passing reason. The zero value is ready.
type Retry struct {
	// Attempts is how many may fail in a row without progress; by default 7.
	Attempts int
	// Pause is the first wait, which then doubles; by default half a second.
	Pause time.Duration
	// Notify, if set, hears of each wait that is long enough to be noticed.
	Notify func(message string)
}

// longestWait is the most that a server may ask perch to wait.
const longestWait = 10 * time.Minute

type permanentError struct{ error }

// Permanent marks an error as one that another attempt cannot mend.
func Permanent(err error) error { return permanentError{err} }

// Do calls attempt until it succeeds or fails for good. An attempt that made
// progress renews the count.
func (r Retry) Do(ctx context.Context, attempt func() (progressed bool, err error)) error {
	pauses := backoff.Backoff{First: cmp.Or(r.Pause, 500*time.Millisecond), Longest: longestWait}
	for {
		progressed, err := attempt()
		if permanent, ok := errors.AsType[permanentError](err); ok {
			return permanent.error
		}
		if err == nil {
			return nil
		}
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if progressed {
			pauses.Reset()
		}
		wait := pauses.Next()
		if status, ok := errors.AsType[*StatusError](err); ok {
			wait = max(wait, status.wait())
			if !status.temporary() || wait > longestWait {
				return err
			}
		}
		if pauses.Failures() >= cmp.Or(r.Attempts, 7) {
			return err
		}
		if r.Notify != nil && wait > 3*time.Second {
			r.Notify(fmt.Sprintf("%v; trying again in %v", err, wait.Round(time.Second)))
		}
		if err := backoff.Sleep(ctx, wait); err != nil {
			return err
		}
	}
}
