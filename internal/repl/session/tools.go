package session

import (
	"context"
	"encoding/json"
	"slices"
)

// Tools answers a use of `tools`: with a list of [Tool], or with a call's result as MCP has it.
type Tools func(context.Context, ToolRequest) (json.RawMessage, error)

// The things that a [ToolRequest] can ask for.
const (
	ListTools   = "list"
	SearchTools = "search"
	CallTool    = "call"
)

// ToolRequest is a use of `tools` in a cell.
type ToolRequest struct {
	Op        string          `json:"op"`
	Query     string          `json:"query,omitempty"`
	Limit     int             `json:"limit,omitempty"`
	Server    string          `json:"server,omitempty"`
	Tool      string          `json:"tool,omitempty"`
	Arguments json.RawMessage `json:"arguments,omitempty"`

	// Author wrote the cell that is running. Between cells, that is an assistant without a name.
	Author Author `json:"author"`
	// Session is the id of the session that asks.
	Session string `json:"session"`
	// Only, unless it is nil, names the servers that are within reach.
	Only []string `json:"only"`
}

// Reaches reports whether the request may see a server.
func (r ToolRequest) Reaches(server string) bool {
	return r.Only == nil || slices.Contains(r.Only, server)
}

// Tool is a hosted tool, as Python sees it.
type Tool struct {
	Server      string          `json:"server"`
	Tool        string          `json:"tool"`
	Description string          `json:"description"`
	Schema      json.RawMessage `json:"schema"`
}

func (s *Session) useTools(ctx context.Context, details json.RawMessage) (json.RawMessage, error) {
	var request ToolRequest
	if err := json.Unmarshal(details, &request); err != nil {
		return nil, err
	}
	s.mu.Lock()
	request.Author = (Author{})
	if s.running != nil {
		request.Author = s.running.author
	}
	s.mu.Unlock()
	return s.options.Tools(ctx, request)
}
