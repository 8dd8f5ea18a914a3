package gateway

import (
	"context"
	"encoding/json"

	"perch/internal/host"
	"perch/internal/mcp/wire"
)

// offer is what an endpoint offers.
type offer interface {
	greeting(ctx context.Context) (greeting, error)
	list(ctx context.Context, list wire.List) ([]json.RawMessage, error)
	tool(ctx context.Context, name string) (host.Tool, error)
	// locate returns where a prompt, a resource or a template may be, the likeliest place first, or why there is none.
	locate(ctx context.Context, list wire.List, key string) ([]place, error)
	// servers are those whose notices concern the endpoint.
	servers() []*host.Server
}

type greeting struct {
	capabilities, info wire.Object
	instructions       string
}

// place is a server, and its own name or URI for something.
type place struct {
	server *host.Server
	key    string
}

// oneServer offers a server under its own names.
type oneServer struct {
	server *host.Server
	modern bool // the client is
}

func (o oneServer) greeting(ctx context.Context) (greeting, error) {
	own, err := o.server.Greeting(ctx, host.TurnGrace)
	if err != nil && o.server.Status().State == host.Starting { // the client hears of its lists once it is up
		return greeting{capabilities: everyCapability}, nil
	}
	return greeting{capabilitiesFor(own.Capabilities), wire.ObjectOf(own.Info), own.Instructions}, err
}

func (o oneServer) list(ctx context.Context, list wire.List) (entries []json.RawMessage, err error) {
	if list != wire.Tools {
		return o.server.List(ctx, list)
	}
	if _, err := o.server.Greeting(ctx, o.server.Entry().StartupTimeout); err != nil {
		return nil, err
	}
	for _, tool := range o.server.Tools() {
		if !tool.Excluded && !tool.Denied {
			entries = append(entries, definitionOf(tool, o.modern).JSON())
		}
	}
	return entries, nil
}

func (o oneServer) tool(ctx context.Context, name string) (host.Tool, error) {
	return o.server.Find(ctx, name)
}

func (o oneServer) locate(_ context.Context, _ wire.List, key string) ([]place, error) {
	return []place{{o.server, key}}, nil
}

func (o oneServer) servers() []*host.Server { return []*host.Server{o.server} }
