package host

import (
	"context"
	"encoding/json"

	"perch/internal/mcp/wire"
)

// Notice is a notification that belongs to no call.
type Notice struct {
	// From is nil for a change of the settings, which may have touched any server.
	From   *Server
	Method string
	Params json.RawMessage
}

// Listen passes every notice to take, which must not block, until stop is called.
func (h *Host) Listen(take func(Notice)) (stop func()) {
	h.listeners.Store(&take, nil)
	return func() { h.listeners.Delete(&take) }
}

func (h *Host) announce(notice Notice) {
	for take := range h.listeners.Range {
		(*take.(*func(Notice)))(notice)
	}
}

func (h *Host) announceLists(from *Server) {
	for _, method := range []string{wire.ToolsChanged, wire.PromptsChanged, wire.ResourcesChanged} {
		h.announce(Notice{From: from, Method: method})
	}
}

// takeNotice gets what a connection sends unasked. claimed says that it belongs to a call.
func (s *Server) takeNotice(c *connection, method string, params json.RawMessage, claimed bool) {
	switch method {
	case wire.ToolsChanged: // announced once they are listed again
		signal(c.toolsChanged)
		return
	case wire.Log:
		c.logf("[%s] %s", wire.View(params).Get("level"), wire.View(params).Get("data"))
	}
	if !claimed {
		s.host.announce(Notice{From: s, Method: method, Params: params})
	}
}

// WantLogs has a server of the first era send its log messages from now on.
func (s *Server) WantLogs(ctx context.Context) {
	if conn := s.currentConnection(); conn != nil {
		conn.WantLogs(ctx)
	}
}
