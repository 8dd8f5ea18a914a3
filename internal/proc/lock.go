package proc

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/gofrs/flock"
)

// ErrLocked reports that a living process holds the lock.
var ErrLocked = errors.New("locked by another process")

const lockPoll = 10 * time.Millisecond

// Lock takes the lock file at path until release is called or the process
// dies. It fails with [ErrLocked] if the lock is still taken after timeout.
// [Alive] takes the lock for a moment, so the timeout should not be zero.
func Lock(ctx context.Context, path string, timeout time.Duration) (release func(), err error) {
	waiting, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	lock := flock.New(path)
	locked, err := lock.TryLockContext(waiting, lockPoll)
	switch {
	case locked:
		return func() { _ = lock.Unlock() }, nil
	case ctx.Err() != nil:
		return nil, context.Cause(ctx)
	case waiting.Err() != nil:
		return nil, ErrLocked
	default:
		return nil, fmt.Errorf("cannot lock %s: %w", path, err)
	}
}

// Alive reports whether some process holds the lock file at path.
func Alive(path string) bool {
	lock := flock.New(path, flock.SetFlag(os.O_RDONLY))
	free, err := lock.TryRLock()
	if free {
		_ = lock.Unlock()
	}
	return err == nil && !free
}
