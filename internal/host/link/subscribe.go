package link

import (
	"context"
	"encoding/json"
	"errors"
	"sync"
	"time"

	"perch/internal/backoff"
	"perch/internal/mcp/wire"
)

// followLists asks a modern server for the changes of its lists, which an older one sends unasked.
func (s *Session) followLists(ctx context.Context) {
	var wanted wire.Object
	for _, list := range wire.Changing(s.Capabilities) {
		wanted = wanted.With(list.Filter(), true)
	}
	if wanted != nil {
		_, _ = s.listen(ctx, wanted) // a server that refuses still has its tools
	}
}

// Subscribe has the server report the changes of a resource to [Options.Notify], until stop is called.
func (s *Session) Subscribe(ctx context.Context, uri string) (stop func(), err error) {
	if s.IsModern() {
		return s.listen(ctx, wire.Object{}.With("resourceSubscriptions", []string{uri}))
	}
	params := wire.Object{}.With("uri", uri)
	_, err = s.Call(ctx, Request{Method: wire.Subscribe, Params: params})
	return func() { s.mention(s.lifetime, Request{Method: wire.Unsubscribe, Params: params}) }, err
}

// listen keeps a "subscriptions/listen" open until stop is called. It returns once the server has agreed.
func (s *Session) listen(ctx context.Context, wanted wire.Object) (stop func(), err error) {
	listening, stop := context.WithCancel(s.lifetime)
	agreed := make(chan error, 1)
	var first sync.Once
	report := func(err error) (wasFirst bool) {
		first.Do(func() {
			agreed <- err
			wasFirst = true
		})
		return wasFirst
	}
	request := Request{Method: wire.Listen, Params: wire.Object{}.With("notifications", wanted)}
	request.Peer.Notify = func(method string, _ json.RawMessage) {
		if method != wire.Acknowledged || report(nil) {
			return
		}
		for _, list := range wire.Changing(s.Capabilities) { // a change may have fallen into the gap
			if wanted.Get(list.Filter()) != nil {
				s.options.Notify(list.Changed, nil, false)
			}
		}
	}
	go func() {
		for pause := newBackoff(); ; {
			_, err := s.exchange(listening, request)
			if refusal, ok := errors.AsType[*statusError](err); ok && refusal.passing() {
				report(nil) // it may yet agree
			}
			if report(err) || !pause.Wait(listening, 0) {
				return
			}
		}
	}()
	select {
	case err = <-agreed:
	case <-time.After(probeTime): // some never say so
	case <-ctx.Done():
		err = context.Cause(ctx)
	}
	if err != nil {
		stop()
	}
	return stop, err
}

// newBackoff starts afresh after a stream that lasted longer than a distant server takes to refuse one.
func newBackoff() *backoff.Backoff {
	return &backoff.Backoff{First: 50 * time.Millisecond, Longest: 30 * time.Second, ResetAfter: 5 * time.Second}
}
