package brain

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"math"
	"time"
)

// silence ends a context when a brain has said nothing for too long.
type silence struct {
	patience time.Duration
	timer    *time.Timer
	cancel   context.CancelCauseFunc
}

// watchSilence begins the watch. A patience of zero has no end.
func watchSilence(parent context.Context, backend string, patience time.Duration) (context.Context, *silence) {
	ctx, cancel := context.WithCancelCause(parent)
	s := &silence{patience: cmp.Or(patience, math.MaxInt64), cancel: cancel}
	s.timer = time.AfterFunc(s.patience, func() {
		cancel(fmt.Errorf("the brain %s was silent for %v; raise its timeout in config.yaml if it needs longer", backend, patience))
	})
	return ctx, s
}

func (s *silence) heard() { s.timer.Reset(s.patience) }

// excuse suspends the watch until the brain is heard again.
func (s *silence) excuse() { s.timer.Stop() }

func (s *silence) end(cause error) {
	s.timer.Stop()
	s.cancel(cause)
}

type heardReader struct {
	io.Reader
	*silence
}

func (r heardReader) Read(p []byte) (int, error) {
	defer r.heard()
	return r.Reader.Read(p)
}
