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

const (
	shortestPause = 50 * time.Millisecond
	// lasting is longer than a distant server takes to refuse a stream.
	lasting = 5 * time.Second
)

// Reset makes the next pause the shortest.
func (b *Backoff) Reset() { b.last = time.Time{} }

// Wait reports false if ctx ended meanwhile. atLeast is the server's own wish.
func (b *Backoff) Wait(ctx context.Context, atLeast time.Duration) bool {
	b.pause = min(2*b.pause, b.Longest)
	if time.Since(b.last) > lasting {
		b.pause = shortestPause
	}
	defer func() { b.last = time.Now() }()
	select {
	case <-time.After(max(b.pause, atLeast)):
		return true
	case <-ctx.Done():
		return false
	}
}
