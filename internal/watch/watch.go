// Package watch holds the ways in which perch's goroutines wait. A [Monitor] waits for
// shared state to change, a [Watchdog] for a silence that is too long, and [Every] for the next tick.
package watch

import (
	"context"
	"sync"
	"time"
)

// Monitor is a mutex whose holders can announce a change. The zero value is ready.
type Monitor struct {
	sync.Mutex
	changed chan struct{}
}

// Change runs apply under the lock, and wakes all who wait.
func (m *Monitor) Change(apply func()) {
	m.Lock()
	defer m.Unlock()
	apply()
	if m.changed != nil {
		close(m.changed)
		m.changed = nil
	}
}

// Look runs read under the lock, and returns a channel that is closed at the next change.
func (m *Monitor) Look(read func()) <-chan struct{} {
	m.Lock()
	defer m.Unlock()
	read()
	if m.changed == nil {
		m.changed = make(chan struct{})
	}
	return m.changed
}

// Changed is [Monitor.Look] for one who reads nothing.
func (m *Monitor) Changed() <-chan struct{} { return m.Look(func() {}) }

// Await waits until met, which runs under the lock, is true, or until ctx ends.
func (m *Monitor) Await(ctx context.Context, met func() bool) error {
	for {
		var ok bool
		changed := m.Look(func() { ok = met() })
		if ok {
			return nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// Read returns a field that m guards.
func Read[T any](m *Monitor, field *T) T {
	m.Lock()
	defer m.Unlock()
	return *field
}

// Closed reports whether done is closed by now.
func Closed(done <-chan struct{}) bool {
	select {
	case <-done:
		return true
	default:
		return false
	}
}

// Within reports whether done is closed, or has a value, before limit has passed.
func Within[T any](limit time.Duration, done <-chan T) bool {
	select {
	case <-done:
		return true
	case <-time.After(limit):
		return false
	}
}

// Every calls do after each interval, on a goroutine of its own, until stop is called.
// stop waits for a call that is running, and must be called exactly once.
func Every(interval time.Duration, do func()) (stop func()) {
	stopping := make(chan struct{})
	go func() {
		for {
			select {
			case <-time.After(interval):
				do()
			case <-stopping:
				return
			}
		}
	}()
	return func() { stopping <- struct{}{} }
}
