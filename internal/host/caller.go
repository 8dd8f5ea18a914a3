package host

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"perch/internal/approval"
	"perch/internal/mcp/wire"
	"perch/internal/tool"
	"perch/internal/watch"
)

var errTimedOut = errors.New("it timed out")

// startTimeout bounds a request to a server.
func startTimeout(ctx context.Context, limit time.Duration) (context.Context, *watch.Watchdog) {
	return watch.NewWatchdog(ctx, limit, func() error {
		return fmt.Errorf("%w after %v; raise the server's timeout in config.yaml if it needs longer", errTimedOut, limit)
	})
}

// peerOf is the caller as a connection sees it. The time that the person takes over a question does not count toward timeout.
func (s *Server) peerOf(caller tool.Caller, timeout *watch.Watchdog) wire.Peer {
	var peer wire.Peer
	if caller.Peer != nil {
		peer = *caller.Peer
	} else {
		peer = wire.Peer{ID: caller.ClientID, Answer: s.answerer(caller), Notify: func(method string, params json.RawMessage) {
			if fields := wire.View(params); method == wire.Progress && caller.Progress != nil {
				caller.Progress(tool.Progress{Done: fields.Get("progress").Num, Total: fields.Get("total").Num, Message: strings.Clone(fields.Get("message").Str)})
			}
		}}
	}
	if answer := peer.Answer; answer != nil {
		peer.Answer = func(ctx context.Context, method string, params json.RawMessage) (json.RawMessage, error) {
			defer timeout.Pause()()
			return answer(ctx, method, params)
		}
	}
	return peer
}

// nestedCaller is the caller of the calls that a call makes in its turn, as a Python cell does.
// Their questions pause the outer call's timeout. A client that asked its own user did not ask about them.
func nestedCaller(outer tool.Caller, timeout *watch.Watchdog) tool.Caller {
	return tool.Caller{Name: outer.Name, Sampler: outer.Sampler, Ask: func(ctx context.Context, question approval.Question) (approval.Answer, error) {
		defer timeout.Pause()()
		return ask(ctx, outer, question)
	}}
}

func ask(ctx context.Context, caller tool.Caller, question approval.Question) (approval.Answer, error) {
	if caller.Ask == nil {
		return approval.Nobody(ctx, question)
	}
	return caller.Ask(ctx, question)
}
