package watch

import (
	"cmp"
	"context"
	"math"
	"sync"
	"time"
)

// Watchdog is a time-out whose clock can be restarted and paused. It is safe for concurrent use.
type Watchdog struct {
	limit  time.Duration
	timer  *time.Timer
	cancel context.CancelCauseFunc

	mu     sync.Mutex
	pauses int
}

// NewWatchdog returns a context that ends after limit, with the error of timedOut as its cause.
// A limit of zero never runs out. The caller must call [Watchdog.Stop].
func NewWatchdog(parent context.Context, limit time.Duration, timedOut func() error) (context.Context, *Watchdog) {
	ctx, cancel := context.WithCancelCause(parent)
	w := &Watchdog{limit: cmp.Or(limit, math.MaxInt64), cancel: cancel}
	w.timer = time.AfterFunc(w.limit, func() { cancel(timedOut()) })
	return ctx, w
}

// Reset starts the clock from zero, unless it is paused.
func (w *Watchdog) Reset() { w.addPauses(0) }

// Pause stops the clock. Once every pause has been resumed, it starts from zero.
func (w *Watchdog) Pause() (resume func()) {
	w.addPauses(1)
	return func() { w.addPauses(-1) }
}

func (w *Watchdog) addPauses(n int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.pauses += n
	if w.pauses == 0 {
		w.timer.Reset(w.limit)
	} else {
		w.timer.Stop()
	}
}

// Stop ends the context with a cause, which may be nil.
func (w *Watchdog) Stop(cause error) {
	w.addPauses(1) // for good
	w.cancel(cause)
}
