package host

import (
	"encoding/json"
	"sync"

	"perch/internal/mcp/wire"
)

// Notification is a server's notification that belongs to no call.
type Notification struct {
	// From is nil for a change of the settings, which may have touched any server.
	From   *Server
	Method string
	Params json.RawMessage
}

// broadcaster passes notifications to all who listen.
type broadcaster struct {
	listeners sync.Map // Each key is a *func(Notification).
}

// Listen passes every notification to receive, which must not block, until stop is called.
func (b *broadcaster) Listen(receive func(Notification)) (stop func()) {
	b.listeners.Store(&receive, nil)
	return func() { b.listeners.Delete(&receive) }
}

func (b *broadcaster) announce(n Notification) {
	for receive := range b.listeners.Range {
		(*receive.(*func(Notification)))(n)
	}
}

func (b *broadcaster) announceLists(from *Server) {
	for _, method := range []string{wire.ToolsChanged, wire.PromptsChanged, wire.ResourcesChanged} {
		b.announce(Notification{From: from, Method: method})
	}
}
