package gateway

import (
	"context"
	"strings"
	"sync"

	"perch/internal/host"
	"perch/internal/mcp/wire"
)

// interests are what a client wants to hear of, outside its calls.
type interests struct {
	lists []wire.List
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
	if err := wire.CheckLogLevel(level); err != nil {
		return err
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
	places, err := offer.locate(ctx, wire.Resources, uri)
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
