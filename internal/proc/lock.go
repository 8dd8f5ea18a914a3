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
// dies. It fails with [ErrLocked] if the lock stays taken for all of patience,
// which should outlast another process's look through [Alive].
func Lock(ctx context.Context, path string, patience time.Duration) (release func(), err error) {
	waiting, cancel := context.WithTimeout(ctx, patience)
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
