package host

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"perch/internal/config"
	"perch/internal/host/toolsearch"
	"perch/internal/plain"
	"perch/internal/rpc"
	"perch/internal/suggest"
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

	owner *Server
}

func toolOf(s *Server, definition json.RawMessage) Tool {
	fields := rpc.ObjectOf(definition)
	tool := Tool{
		Server: s.name, Tool: fields.Text("name"), Description: rpc.View(fields.Get("description")).Str,
		InputSchema: fields.Default("inputSchema", rpc.Empty).Get("inputSchema"),
		ReadOnly:    string(fields.Inner("annotations").Get("readOnlyHint")) == "true", Definition: definition, owner: s,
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

// catalog is the tools of all servers at one moment. It never changes.
type catalog struct {
	tools []Tool
	// byName has each tool under its names for a brain and for the gateway, and byOwnName under its server's name and its own.
	byName       map[string]int
	byOwnName    map[[2]string]int
	instructions map[string]string
}

func (h *Host) currentCatalog() *catalog {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.catalog != nil {
		return h.catalog
	}
	c := &catalog{tools: []Tool{}, byName: map[string]int{}, byOwnName: map[[2]string]int{}, instructions: map[string]string{}}
	var docs []toolsearch.Doc
	for _, s := range h.servers {
		for _, tool := range s.tools() {
			if tool.Excluded {
				continue
			}
			c.add(tool)
			c.instructions[s.name] = s.offering.Greeting.Instructions
			if !tool.Denied {
				docs = append(docs, toolsearch.Doc{Server: s.name, About: c.instructions[s.name], Name: tool.Tool, Description: tool.Description, Schema: tool.InputSchema})
			}
		}
	}
	h.search.Update(docs)
	h.catalog = c
	return c
}

func (c *catalog) add(tool Tool) {
	for _, name := range []*string{&tool.Name, &tool.GatewayName} {
		if *name == "" {
			*name = GatewayName(tool.Server, tool.Tool)
		}
		if _, taken := c.byName[*name]; taken {
			*name = hashed(*name, tool.Server+"\x00"+tool.Tool, maxNameLength)
		}
		c.byName[*name] = len(c.tools)
	}
	c.byOwnName[[2]string{tool.Server, tool.Tool}] = len(c.tools)
	c.tools = append(c.tools, tool)
}

// Tools lists the tools on offer, in a steady order. The caller must not change them.
func (h *Host) Tools() []Tool { return h.currentCatalog().tools }

// Instructions are what the servers with tools on offer say of themselves, by their names.
func (h *Host) Instructions() map[string]string { return h.currentCatalog().instructions }

// Find takes any name of a tool: a brain's, with or without its prefix, or the gateway's.
// It waits for a server that the name points to, if that is starting.
func (h *Host) Find(ctx context.Context, name string) (Tool, error) {
	if tool, found := h.currentCatalog().find(name); found {
		return tool, nil
	}
	for _, s := range h.All() {
		if strings.HasPrefix(strings.TrimPrefix(name, namePrefix), s.name+separator) {
			if _, err := s.connection(ctx); err != nil {
				return Tool{}, err
			}
		}
	}
	c := h.currentCatalog()
	if tool, found := c.find(name); found {
		return tool, nil
	}
	name = plain.Excerpt(name, maxNameLength)
	if len(c.tools) == 0 {
		return Tool{}, &UnknownToolError{fmt.Sprintf("there is no tool %q, and no server offers any; see `perch servers list`", name)}
	}
	names := make([]string, len(c.tools))
	for i, tool := range c.tools {
		if names[i] = tool.GatewayName; strings.HasPrefix(name, namePrefix) {
			names[i] = tool.Name
		}
	}
	return Tool{}, &UnknownToolError{fmt.Sprintf("there is no tool %q; the nearest is %s", name, suggest.Nearest(name, names))}
}

func (c *catalog) find(name string) (Tool, bool) {
	i, found := c.byName[name]
	if !found {
		if i, found = c.byName[namePrefix+name]; !found {
			return Tool{}, false
		}
	}
	return c.tools[i], true
}

// Search returns at most limit tools that may be called, the best match first.
// The note says why the ranking is only lexical, if it is.
func (h *Host) Search(ctx context.Context, query string, limit int) (tools []Tool, note string) {
	c := h.currentCatalog()
	ranking := h.search.Search(ctx, query, limit)
	tools = []Tool{}
	for _, doc := range ranking.Docs {
		if i, found := c.byOwnName[[2]string{doc.Server, doc.Name}]; found {
			tools = append(tools, c.tools[i])
		}
	}
	return tools, ranking.Note
}

// SearchIndex is what [Host.Search] uses, with the tools as they are now.
func (h *Host) SearchIndex() *toolsearch.Index {
	h.currentCatalog()
	return h.search
}
