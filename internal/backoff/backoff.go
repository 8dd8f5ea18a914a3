// Package backoff spaces the tries of something that keeps failing: a request,
// a stream, a download or a process. Each user decides what is worth another try.
package backoff

import (
	"context"
	"net/http"
	"strconv"
	"time"
)

// Backoff yields pauses that double from First up to Longest. It is for one goroutine.
type Backoff struct {
	First, Longest time.Duration
	// ResetAfter, if set, is how long a try must last for the pauses to start afresh.
	ResetAfter time.Duration

	failures int
	pause    time.Duration
	resumed  time.Time
}

// Reset makes the next pause the first.
func (b *Backoff) Reset() { b.failures = 0 }

// Next counts a failure, and returns the pause that is to follow it.
func (b *Backoff) Next() time.Duration {
	if b.failures == 0 || b.ResetAfter > 0 && time.Since(b.resumed) > b.ResetAfter {
		b.failures, b.pause = 1, b.First
	} else {
		b.failures, b.pause = b.failures+1, min(2*b.pause, b.Longest)
	}
	b.resumed = time.Now().Add(b.pause)
	return b.pause
}

// Failures is how many [Backoff.Next] has counted in a row.
func (b *Backoff) Failures() int { return b.failures }

// Wait counts a failure and pauses, for no less than atLeast. It reports false if ctx ended meanwhile.
func (b *Backoff) Wait(ctx context.Context, atLeast time.Duration) bool {
	err := Sleep(ctx, max(b.Next(), atLeast))
	b.resumed = time.Now()
	return err == nil
}

// Sleep pauses. If ctx ends first, it returns the cause.
func Sleep(ctx context.Context, pause time.Duration) error {
	select {
	case <-time.After(pause):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// RetryAfter is how long a response asks its client to wait, or zero.
func RetryAfter(header http.Header) time.Duration {
	const year = 365 * 24 * 3600 // keeps the product below from overflowing
	if ms, err := strconv.ParseFloat(header.Get("Retry-After-Ms"), 64); err == nil && ms > 0 {
		return time.Duration(min(ms, year) * float64(time.Millisecond))
	}
	if seconds, err := strconv.ParseFloat(header.Get("Retry-After"), 64); err == nil && seconds > 0 {
		return time.Duration(min(seconds, year) * float64(time.Second))
	}
	if date, err := http.ParseTime(header.Get("Retry-After")); err == nil {
		return time.Until(date)
	}
	return 0
}
