package host

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"perch/internal/config"
	"perch/internal/plain"
	"perch/internal/rpc"
)

// Tool is a hosted tool.
type Tool struct {
	// Name is what a brain calls it, and Tool what its server does.
	Name        string          `json:"name"`
	Server      string          `json:"server"`
	Tool        string          `json:"tool"`
	Description string          `json:"description"`
	InputSchema json.RawMessage `json:"input_schema"`
	ReadOnly    bool            `json:"read_only"`
	Policy      config.Policy   `json:"policy"`
	// Denied says that its policy refuses every call.
	Denied bool `json:"denied,omitempty"`

	// Excluded says that its server's include or exclude takes it off the offer.
	Excluded bool `json:"-"`
	// GatewayName is what a client of the gateway calls it.
	GatewayName string `json:"-"`
	// Definition is all that its server says of it.
	Definition json.RawMessage `json:"-"`
	// Mirrors are the arguments that a modern request repeats in its headers.
	Mirrors []rpc.Mirror `json:"-"`
	// LooseOutput says that its output schema is not an object's, as only the modern era allows.
	LooseOutput bool `json:"-"`

	needsTask bool
	owner     *Server
}

func toolOf(s *Server, definition json.RawMessage) Tool {
	fields := rpc.ObjectOf(definition)
	tool := Tool{
		Server: s.name, Tool: fields.Text("name"), Description: rpc.View(fields.Get("description")).Str,
		InputSchema: fields.Default("inputSchema", rpc.Empty).Get("inputSchema"),
		ReadOnly:    string(fields.Inner("annotations").Get("readOnlyHint")) == "true", Definition: definition, owner: s,
	}
	tool.needsTask = fields.Inner("execution").Text("taskSupport") == "required"
	if schema := fields.Get("outputSchema"); schema != nil {
		tool.LooseOutput = rpc.ObjectOf(schema).Text("type") != "object"
	}
	tool.Name = brainName(s.name, tool.Tool)
	if mirrors, err := rpc.Mirrors(tool.InputSchema); err == nil {
		tool.Mirrors = mirrors
	}
	return tool
}

// under returns the tool with what its server's entry says of it.
func (t Tool) under(entry config.Server) Tool {
	t.Policy, t.Excluded = entry.PolicyFor(t.Tool), !entry.Offers(t.Tool)
	t.Denied = t.Policy == config.ApproveDeny
	return t
}

// Tools lists all the server's tools, the excluded ones too.
func (s *Server) Tools() []Tool {
	s.host.mu.Lock()
	defer s.host.mu.Unlock()
	return s.tools()
}

func (s *Server) tools() (tools []Tool) {
	if s.offering != nil {
		for _, tool := range s.offering.tools {
			tools = append(tools, tool.under(s.entry))
		}
	}
	return tools
}

// Owner is the tool's server.
func (t Tool) Owner() *Server { return t.owner }

// Find takes the server's own name for a tool on offer. It waits for the server, if that is starting.
func (s *Server) Find(ctx context.Context, name string) (Tool, error) {
	if _, err := s.connection(ctx); err != nil {
		return Tool{}, err
	}
	s.host.mu.Lock()
	defer s.host.mu.Unlock()
	if s.offering == nil {
		return Tool{}, errors.New(s.describeAbsence())
	}
	if i, found := s.offering.byName[name]; found && s.entry.Offers(name) {
		return s.offering.tools[i].under(s.entry), nil
	}
	return Tool{}, &UnknownToolError{fmt.Sprintf("the server %q offers no tool %q", s.name, plain.Excerpt(name, maxNameLength))}
}

// UnknownToolError reports a name that no tool on offer has.
type UnknownToolError struct{ Why string }

func (e *UnknownToolError) Error() string { return e.Why }
