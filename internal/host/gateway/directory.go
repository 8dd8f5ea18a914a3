package gateway

import (
	"context"
	"encoding/json"
	"sync"

	"perch/internal/host"
	"perch/internal/mcp/wire"
)

// directory remembers the servers' prompts, resources and templates, to find whose one is.
type directory struct {
	listings sync.Map // of []json.RawMessage, by listingKey
}

type listingKey struct {
	server *host.Server
	list   wire.List
}

type listing struct {
	server  *host.Server
	entries []json.RawMessage
}

// gather asks the servers side by side, unless what they said before will do. One that fails lists nothing.
func (d *directory) gather(ctx context.Context, servers []*host.Server, list wire.List, fresh bool) []listing {
	listings := make([]listing, len(servers))
	var asking sync.WaitGroup
	for i, server := range servers {
		key := listingKey{server, list}
		if known, found := d.listings.Load(key); found && !fresh {
			listings[i] = listing{server, known.([]json.RawMessage)}
			continue
		}
		asking.Go(func() {
			entries, _ := server.List(ctx, list)
			listings[i] = listing{server, entries}
			if ctx.Err() == nil {
				d.listings.Store(key, entries)
			}
		})
	}
	asking.Wait()
	return listings
}

func (d *directory) forget(notice host.Notice) {
	switch {
	case notice.From == nil:
		d.listings.Clear()
	case notice.Method == wire.PromptsChanged:
		d.listings.Delete(listingKey{notice.From, wire.Prompts})
	case notice.Method == wire.ResourcesChanged:
		d.listings.Delete(listingKey{notice.From, wire.Resources})
		d.listings.Delete(listingKey{notice.From, wire.Templates})
	}
}
