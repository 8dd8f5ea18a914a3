package host

import (
	"context"
	"reflect"

	"perch/internal/mcp/wire"
)

// list asks for the server's tools.
func (s *Server) list(ctx context.Context, conn *connection) (*offering, error) {
	definitions, err := conn.List(ctx, wire.Tools)
	if err != nil {
		return nil, err
	}
	offered := &offering{Fingerprint: conn.launch.fingerprint, Greeting: conn.Greeting}
	for _, definition := range definitions {
		// The protocol has a client leave out a tool whose headers it could not send.
		if _, err := wire.Mirrors(wire.ObjectOf(definition).Get("inputSchema")); err != nil && conn.IsModern() && conn.Transport != "stdio" {
			conn.logf("perch leaves out the tool %s: %v", wire.ObjectOf(definition).Get("name"), err)
			continue
		}
		offered.Definitions = append(offered.Definitions, wire.View(definition).Raw)
	}
	offered.read(s)
	return offered, nil
}

// relist returns nil if the server does not answer.
func (s *Server) relist(ctx context.Context, conn *connection) *offering {
	ctx, cancel := context.WithTimeout(ctx, conn.launch.startupTimeout)
	defer cancel()
	offered, err := s.list(ctx, conn)
	if err != nil {
		conn.logf("perch keeps the earlier tools: %v", err)
	}
	return offered
}

func (s *Server) adopt(ctx context.Context, offered *offering) {
	s.remember(offered)
	s.update(ctx, func() { s.offering = offered })
}

// revalidate has tools that have expired listed again, in the background.
func (s *Server) revalidate() {
	if conn := s.currentConnection(); conn != nil && conn.ToolsExpired() {
		signal(conn.toolsExpired)
	}
}

// presentMirrors asks a modern server which headers the tool wants now.
func (t Tool) presentMirrors(ctx context.Context) (mirrors []wire.Mirror, changed bool) {
	conn := t.owner.currentConnection()
	if conn == nil || !conn.IsModern() {
		return nil, false
	}
	offered := t.owner.relist(ctx, conn)
	if offered == nil {
		return nil, false
	}
	signal(conn.toolsExpired)
	i, found := offered.byName[t.Tool]
	if !found {
		return nil, false
	}
	mirrors = offered.tools[i].Mirrors
	return mirrors, !reflect.DeepEqual(mirrors, t.Mirrors)
}

// signal leaves word in a channel of one place, unless that is there already.
func signal(due chan<- struct{}) {
	select {
	case due <- struct{}{}:
	default:
	}
}
