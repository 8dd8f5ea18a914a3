package embedding

import (
	"context"
	"sync/atomic"
	"testing"
	"testing/synctest"

	kit "perch/internal/testkit"
)

// fakeEngine never answers for the text "hang".
type fakeEngine struct{ running *atomic.Int32 }

func (fakeEngine) Embed(ctx context.Context, texts []string) ([][]float32, error) {
	if texts[0] == "hang" {
		<-ctx.Done()
	}
	return [][]float32{{1}}, context.Cause(ctx)
}

func (fakeEngine) Done() <-chan struct{} { return nil }
func (fakeEngine) Err() error            { return nil }
func (e fakeEngine) Stop()               { e.running.Add(-1) }

func TestAnEngineThatHangsIsReplaced(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var running atomic.Int32
		r := newRunner(func(context.Context) (server, error) { running.Add(1); return fakeEngine{&running}, nil })
		_, err := r.Embed(t.Context(), []string{"hang"})
		kit.Fails(t, err, "did not answer")
		if synctest.Wait(); running.Load() != 0 {
			t.Error("the engine that hangs still runs")
		}
		_, err = r.Embed(t.Context(), []string{"a"})
		kit.Must(t, err)
		r.Close()
		_, err = r.Embed(t.Context(), []string{"a"})
		kit.Fails(t, err, "shutting down")
	})
}
