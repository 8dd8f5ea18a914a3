package transport

import (
	"context"
	"time"
)

// Backoff spaces the tries to reopen a stream. It starts afresh after one that has lasted.
type Backoff struct {
	Longest time.Duration

	pause time.Duration
	last  time.Time
}

// Wait reports false if ctx ended meanwhile. atLeast is the server's own wish.
func (b *Backoff) Wait(ctx context.Context, atLeast time.Duration) bool {
	const shortest = 50 * time.Millisecond
	if b.pause = min(2*b.pause, b.Longest); time.Since(b.last) > 2*b.pause {
		b.pause = shortest
	}
	defer func() { b.last = time.Now() }()
	select {
	case <-time.After(max(b.pause, atLeast)):
		return true
	case <-ctx.Done():
		return false
	}
}
