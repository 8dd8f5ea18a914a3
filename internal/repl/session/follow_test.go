package session

import (
	"context"
	"testing"
	"testing/synctest"
	"time"
)

func TestVariablesThatComeTooLateAreAskedForAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, stop := context.WithTimeout(t.Context(), time.Minute)
		defer stop()
		s := &Session{lifetime: ctx, outbox: make(chan message, 16), started: make(chan struct{}), questions: questions{ours: map[int]chan message{}}}
		close(s.started)
		defer close(s.outbox)
		go func() { // a Python that misses the first question
			for m := range s.outbox {
				if m.ID > 1 {
					s.take(message{Op: "reply", ID: m.ID, Result: []byte(`[{"name": "x"}]`)})
				}
			}
		}()
		var variables []Variable
		s.Follow(ctx, func(change Change) { variables = append(variables, change.Variables...) })
		if len(variables) != 1 {
			t.Errorf("got %v", variables)
		}
	})
}
