package backoff_test

import (
	"fmt"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"perch/internal/backoff"
)

func TestPausesGrowThoughEachRefusalTakesAWhile(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pauses := backoff.Backoff{First: 50 * time.Millisecond, Longest: 30 * time.Second, ResetAfter: 5 * time.Second}
		pauseAfter := func(try time.Duration) time.Duration {
			time.Sleep(try)
			began := time.Now()
			pauses.Wait(t.Context(), 0)
			return time.Since(began)
		}
		first := pauseAfter(0)
		for range 10 {
			pauseAfter(time.Second)
		}
		if pause := pauseAfter(time.Second); pause != pauses.Longest {
			t.Errorf("after many refusals the pause is %v", pause)
		}
		if pause := pauseAfter(time.Minute); pause != first {
			t.Errorf("after a stream that lasted the pause is %v, want %v", pause, first)
		}
	})
}

func TestPausesDoubleUntilTheyAreReset(t *testing.T) {
	pauses := backoff.Backoff{First: time.Second, Longest: 3 * time.Second}
	got := fmt.Sprint(pauses.Next(), pauses.Next(), pauses.Next(), pauses.Failures())
	pauses.Reset()
	if got += fmt.Sprint(" ", pauses.Next(), pauses.Failures()); got != "1s 2s 3s 3 1s 1" {
		t.Errorf("got %s", got)
	}
}

func TestAServersWishIsRead(t *testing.T) {
	for _, tc := range []struct {
		name, value string
		want        time.Duration
	}{
		{"Retry-After", "1.5", 1500 * time.Millisecond},
		{"Retry-After-Ms", "250", 250 * time.Millisecond},
		{"Retry-After", "1e300", 365 * 24 * time.Hour},
		{"Retry-After", "soon", 0},
	} {
		if got := backoff.RetryAfter(http.Header{tc.name: {tc.value}}); got != tc.want {
			t.Errorf("%s: %s is %v, want %v", tc.name, tc.value, got, tc.want)
		}
	}
}
