package server

import (
	"context"
	"net/http"
	"time"

	"perch/internal/httpx"
	"perch/internal/mcp/wire"
	"perch/internal/plain"
	"perch/internal/repl/session"
)

// exchange is a request that is being answered.
type exchange struct {
	wire.Message
	params wire.Object
	author session.Author
	modern bool
	// connected ends when the client has gone, and wanted also when it cancels the request.
	connected, wanted context.Context
	cancel            context.CancelFunc

	// w is nil if nothing can be sent ahead of the answer.
	w          http.ResponseWriter
	events     *httpx.Events // nil unless the client takes them
	wantsTaken bool
}

// taken tells a client that asked for it that its next request may follow.
func (x *exchange) taken() {
	if x.wantsTaken {
		x.wantsTaken = false
		x.w.WriteHeader(http.StatusProcessing)
	}
}

func (x *exchange) send(m wire.Message) {
	line := m.Line()
	x.events.SendText("message", string(line[:len(line)-1]))
}

const (
	// promptly is how soon an answer makes it needless to say that the request was taken.
	promptly = 2 * time.Millisecond
	// progressInterval is how often progress is looked at, and silence how long it may stay the same.
	progressInterval, silence = 250 * time.Millisecond, 5 * time.Second
)

// await waits for done or for the end of ctx, and reports the progress that describe puts into words.
func (x *exchange) await(ctx context.Context, done <-chan struct{}, describe func() string) {
	began := time.Now()
	token := x.params.Inner("_meta").Get(wire.MetaProgress)
	timer := time.NewTimer(promptly)
	defer timer.Stop()
	said, saidAt := "", began
	for ; ; timer.Reset(progressInterval) {
		select {
		case <-done:
			return
		case <-ctx.Done():
			return
		case <-timer.C:
		}
		x.taken()
		if x.events == nil || token == nil || time.Since(began) < progressInterval {
			continue
		}
		if text := plain.Excerpt(describe(), 200); text != said || time.Since(saidAt) > silence {
			said, saidAt = text, time.Now()
			seconds := float64(time.Since(began).Milliseconds()) / 1000
			params := wire.Object{}.With(wire.MetaProgress, token).With("progress", seconds).With("message", text)
			x.send(wire.Message{Method: wire.Progress, Params: params.JSON()})
		}
	}
}
