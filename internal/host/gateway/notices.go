package gateway

import (
	"context"
	"encoding/json"
	"slices"
	"strings"
	"sync"
	"time"

	"perch/internal/host"
	"perch/internal/rpc"
)

var listChanges = []string{rpc.ToolsChanged, rpc.PromptsChanged, rpc.ResourcesChanged}

// interests are what a client wants to hear of, outside its calls.
type interests struct {
	lists []string
	logs  bool

	mu        sync.Mutex
	logLevel  string
	resources map[string]followed // by the client's URIs
	ended     bool
}

type followed struct {
	place
	stop func()
}

func (in *interests) level() string {
	in.mu.Lock()
	defer in.mu.Unlock()
	return in.logLevel
}

func (in *interests) setLevel(ctx context.Context, offer offer, level string) error {
	if rpc.Severity(level) == 0 {
		return rpc.Errorf(rpc.CodeInvalidParams, "the level is not one of MCP, such as debug, info or error")
	}
	in.mu.Lock()
	in.logLevel = level
	in.mu.Unlock()
	var telling sync.WaitGroup
	for _, server := range offer.servers() {
		telling.Go(func() { server.WantLogs(ctx) })
	}
	telling.Wait()
	return nil
}

func (in *interests) subscribe(ctx context.Context, offer offer, uri string) error {
	places, err := offer.locate(ctx, rpc.Resources, uri)
	if err != nil {
		return err
	}
	stop, err := places[0].server.Subscribe(ctx, places[0].key)
	if err != nil {
		return err
	}
	in.mu.Lock()
	_, already := in.resources[uri]
	keeps := !already && !in.ended
	if keeps {
		if in.resources == nil {
			in.resources = map[string]followed{}
		}
		in.resources[uri] = followed{places[0], stop}
	}
	in.mu.Unlock()
	if !keeps {
		stop()
	}
	return nil
}

func (in *interests) unsubscribe(uri string) {
	in.mu.Lock()
	resource, found := in.resources[uri]
	delete(in.resources, uri)
	in.mu.Unlock()
	if found {
		resource.stop()
	}
}

func (in *interests) unsubscribeAll() {
	in.mu.Lock()
	resources := in.resources
	in.resources, in.ended = nil, true
	in.mu.Unlock()
	for _, resource := range resources {
		resource.stop()
	}
}

// updated returns the client's URI for a changed resource that it follows, or a part of one.
func (in *interests) updated(from *host.Server, changed string) (uri string, follows bool) {
	in.mu.Lock()
	defer in.mu.Unlock()
	for uri, resource := range in.resources {
		rest, isPart := strings.CutPrefix(changed, resource.key)
		if resource.server == from && isPart && (rest == "" || strings.HasSuffix(resource.key, "/") || strings.ContainsAny(rest[:1], "/#?")) {
			return uri + rest, true
		}
	}
	return "", false
}

// gathering is how long a change of a list waits for the next ones, as when many servers start.
const gathering = 50 * time.Millisecond

// follow sends a client the notices that interest it, until stop is called.
func (g *Gateway) follow(offer offer, wanted *interests, send func(rpc.Message) bool) (stop func()) {
	var due sync.Map // the changes of lists that are about to go out
	return g.host.Listen(func(notice host.Notice) {
		if _, fixed := offer.(searchOnly); fixed || notice.From != nil && !slices.Contains(offer.servers(), notice.From) {
			return
		}
		params := rpc.ObjectOf(notice.Params).Without("_meta")
		switch method := notice.Method; {
		case slices.Contains(wanted.lists, method):
			if _, already := due.LoadOrStore(method, nil); !already {
				time.AfterFunc(gathering, func() {
					due.Delete(method)
					send(rpc.Message{Method: method})
				})
			}
		case method == rpc.ResourceUpdated:
			if uri, follows := wanted.updated(notice.From, params.Text("uri")); follows {
				send(rpc.Message{Method: method, Params: params.With("uri", uri).JSON()})
			}
		case method == rpc.Log && wanted.logs && isAtLeast(notice.Params, wanted.level()):
			send(rpc.Message{Method: method, Params: notice.Params})
		}
	})
}

// listen is the modern era's stream of notices. It returns when the client leaves, or the daemon ends.
func (c *client) listen(ctx context.Context, offer offer, id json.RawMessage, params rpc.Object, out *outbox) (json.RawMessage, error) {
	asked, wanted := params.Inner("notifications"), new(interests)
	defer wanted.unsubscribeAll()
	var agreed rpc.Object
	for i, list := range rpc.Lists[:len(listChanges)] {
		if field := list.Capability + "ListChanged"; rpc.View(asked.Get(field)).Bool() {
			wanted.lists, agreed = append(wanted.lists, listChanges[i]), agreed.With(field, true)
		}
	}
	var uris []string
	for _, uri := range rpc.View(asked.Get("resourceSubscriptions")).Array() {
		if wanted.subscribe(ctx, offer, uri.Str) == nil {
			uris = append(uris, uri.Str)
		}
	}
	if len(uris) > 0 {
		agreed = agreed.With("resourceSubscriptions", uris)
	}

	meta := rpc.Object{}.With(rpc.MetaSubscription, id)
	var first sync.Mutex // the acknowledgement comes before any notice, and no notice falls into a gap
	send := func(m rpc.Message) bool {
		m.Params = rpc.ObjectOf(m.Params).With("_meta", meta).JSON()
		return out.push(m)
	}
	first.Lock()
	defer c.gateway.follow(offer, wanted, func(m rpc.Message) bool {
		first.Lock()
		defer first.Unlock()
		return send(m)
	})()
	streams := send(rpc.Message{Method: rpc.Acknowledged, Params: rpc.Object{}.With("notifications", agreed).JSON()})
	if first.Unlock(); !streams {
		return nil, rpc.Errorf(rpc.CodeInvalidRequest, "%s needs %s in the header Accept", rpc.Listen, eventStream)
	}
	select {
	case <-ctx.Done():
	case <-out.broken:
	}
	return rpc.Object{}.With("_meta", meta).JSON(), nil
}
