package gateway

import (
	"context"
	"encoding/json"
	"slices"
	"sync"
	"time"

	"perch/internal/host"
	"perch/internal/httpx"
	"perch/internal/mcp/wire"
)

// gathering is how long a change of a list waits for the next ones, as when many servers start.
const gathering = 50 * time.Millisecond

// follow sends a client the notices that interest it, until stop is called.
func (g *Gateway) follow(offer offer, wanted *interests, send func(wire.Message) bool) (stop func()) {
	var due sync.Map // the changes of lists that are about to go out
	return g.host.Listen(func(notice host.Notice) {
		if notice.From != nil && !slices.Contains(offer.servers(), notice.From) {
			return
		}
		params := wire.ObjectOf(notice.Params).Without("_meta")
		switch method := notice.Method; {
		case slices.ContainsFunc(wanted.lists, func(list wire.List) bool { return list.Changed == method }):
			if _, already := due.LoadOrStore(method, nil); !already {
				time.AfterFunc(gathering, func() {
					due.Delete(method)
					send(wire.Message{Method: method})
				})
			}
		case method == wire.ResourceUpdated:
			if uri, follows := wanted.updated(notice.From, params.Text("uri")); follows {
				send(wire.Message{Method: method, Params: params.With("uri", uri).JSON()})
			}
		case method == wire.Log && wanted.logs && isAtLeast(notice.Params, wanted.level()):
			send(wire.Message{Method: method, Params: notice.Params})
		}
	})
}

// listen is the modern era's stream of notices. It returns when the client leaves, or the daemon ends.
func (c *client) listen(ctx context.Context, offer offer, id json.RawMessage, params wire.Object, out *outbox) (json.RawMessage, error) {
	greeting, err := offer.greeting(ctx)
	if err != nil { // a server that is down may come up with anything
		greeting.capabilities = everyCapability
	}
	asked, wanted := params.Inner("notifications"), new(interests)
	defer wanted.unsubscribeAll()
	var agreed wire.Object
	for _, list := range wire.Changing(greeting.capabilities.JSON()) {
		if wire.View(asked.Get(list.Filter())).Bool() {
			wanted.lists = append(wanted.lists, list)
			agreed = agreed.With(list.Filter(), true)
		}
	}
	var uris []string
	for _, uri := range wire.View(asked.Get("resourceSubscriptions")).Array() {
		if wanted.subscribe(ctx, offer, uri.Str) == nil {
			uris = append(uris, uri.Str)
		}
	}
	if len(uris) > 0 {
		agreed = agreed.With("resourceSubscriptions", uris)
	}

	meta := wire.Object{}.With(wire.MetaSubscription, id)
	var first sync.Mutex // the acknowledgement comes before any notice, and no notice falls into a gap
	send := func(m wire.Message) bool {
		m.Params = wire.ObjectOf(m.Params).With("_meta", meta).JSON()
		return out.push(m)
	}
	first.Lock()
	defer c.gateway.follow(offer, wanted, func(m wire.Message) bool {
		first.Lock()
		defer first.Unlock()
		return send(m)
	})()
	streams := send(wire.Message{Method: wire.Acknowledged, Params: wire.Object{}.With("notifications", agreed).JSON()})
	first.Unlock()
	if !streams {
		return nil, wire.Errorf(wire.CodeInvalidRequest, "%s needs %s in the header Accept", wire.Listen, httpx.EventStream)
	}
	select {
	case <-ctx.Done():
	case <-out.broken:
	}
	return wire.Object{}.With("_meta", meta).JSON(), nil
}
