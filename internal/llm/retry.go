package llm

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"perch/internal/backoff"
)

const (
	retries = 3
	// longestWait is the longest Retry-After that is waited out.
	longestWait = time.Minute
)

// Retry calls attempt again after an overload, a rate limit or a lost connection,
// unless that attempt had begun to deliver its reply. It tells emit of a long wait.
func Retry(ctx context.Context, source string, emit func(Event), attempt func() (begun bool, err error)) error {
	pauses := backoff.Backoff{First: 250 * time.Millisecond, Longest: longestWait}
	for {
		begun, err := attempt()
		temporary, wait := errors.Is(err, ErrBrokeOff), time.Duration(0)
		if refusal, refused := errors.AsType[*Error](err); refused {
			temporary, wait = refusal.temporary(), backoff.RetryAfter(refusal.Header)
		}
		switch {
		case !temporary || begun || ctx.Err() != nil || pauses.Failures() == retries:
			return err
		case wait > longestWait:
			return fmt.Errorf("%w; it asks to be tried again in %v", err, wait.Round(time.Second))
		}
		wait = max(wait, pauses.Next())
		if wait > time.Second {
			emit(Event{Wait: fmt.Sprintf("%s is busy; trying again in %v…", strings.Replace(source, "the", "The", 1), wait.Round(time.Second))})
		}
		if err := backoff.Sleep(ctx, wait); err != nil {
			return err
		}
	}
}
