package transport_test

import (
	"testing"
	"testing/synctest"
	"time"

	"perch/internal/transport"
)

func TestPausesGrowThoughEachRefusalTakesAWhile(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		backoff := transport.Backoff{Longest: 30 * time.Second}
		pauseAfter := func(try time.Duration) time.Duration {
			time.Sleep(try)
			began := time.Now()
			backoff.Wait(t.Context(), 0)
			return time.Since(began)
		}
		first := pauseAfter(0)
		for range 10 {
			pauseAfter(time.Second)
		}
		if pause := pauseAfter(time.Second); pause != backoff.Longest {
			t.Errorf("after many refusals the pause is %v", pause)
		}
		if pause := pauseAfter(time.Minute); pause != first {
			t.Errorf("after a stream that lasted the pause is %v, want %v", pause, first)
		}
	})
}
