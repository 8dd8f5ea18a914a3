package watch_test

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"perch/internal/watch"
)

func TestAWatchdogCountsOnlyUnbrokenTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		late, began := errors.New("late"), time.Now()
		ctx, dog := watch.NewWatchdog(t.Context(), time.Minute, func() error { return late })
		time.Sleep(59 * time.Second)
		dog.Reset()
		first, second := dog.Pause(), dog.Pause()
		first()
		dog.Reset() // the second pause still holds
		time.Sleep(time.Hour)
		second()
		<-ctx.Done()
		if took := time.Since(began); took != 59*time.Second+time.Hour+time.Minute || !errors.Is(context.Cause(ctx), late) {
			t.Errorf("it ended after %v with %v", took, context.Cause(ctx))
		}
	})
}

func TestStoppingEveryWaitsForTheCallThatRuns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		finished := 0
		stop := watch.Every(time.Minute, func() {
			time.Sleep(10 * time.Second)
			finished++
		})
		time.Sleep(135 * time.Second) // into the second call
		stop()
		atStop := finished
		if time.Sleep(time.Hour); atStop != 2 || finished != 2 {
			t.Errorf("%d calls had finished at the stop, and %d later", atStop, finished)
		}
	})
}
