package host

import (
	"context"
	"fmt"
	"strings"

	"perch/internal/plain"
	"perch/internal/search"
	"perch/internal/suggest"
)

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
	var docs []search.Doc
	for _, s := range h.servers {
		for _, tool := range s.tools() {
			if tool.Excluded {
				continue
			}
			c.add(tool)
			c.instructions[s.name] = s.offering.Greeting.Instructions
			if !tool.Denied {
				docs = append(docs, search.Doc{Server: s.name, About: c.instructions[s.name], Name: tool.Tool, Description: tool.Description, Schema: tool.InputSchema})
			}
		}
	}
	h.search.Update(docs)
	h.catalog = c
	return c
}

func (c *catalog) add(tool Tool) {
	claim := func(name string) string {
		if _, taken := c.byName[name]; taken {
			name = hashed(name, tool.Server+"\x00"+tool.Tool, maxNameLength)
		}
		c.byName[name] = len(c.tools)
		return name
	}
	tool.Name = claim(tool.Name)
	tool.GatewayName = claim(GatewayName(tool.Server, tool.Tool))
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
		names[i] = tool.GatewayName
		if strings.HasPrefix(name, namePrefix) {
			names[i] = tool.Name
		}
	}
	return Tool{}, &UnknownToolError{fmt.Sprintf("there is no tool %q; the nearest is %s", name, suggest.Nearest(name, names))}
}

func (c *catalog) find(name string) (Tool, bool) {
	i, found := c.byName[name]
	if !found {
		i, found = c.byName[namePrefix+name]
	}
	if !found {
		return Tool{}, false
	}
	return c.tools[i], true
}

// Search returns at most limit tools that may be called, the best match first.
// The note says why the ranking is only lexical, if it is.
func (h *Host) Search(ctx context.Context, query string, limit int) (tools []Tool, note string) {
	matches, note := h.Matches(ctx, query, limit)
	tools = make([]Tool, len(matches))
	for i, match := range matches {
		tools[i] = match.Tool
	}
	return tools, note
}

// Match is a tool that a search found, and whether it stands out.
type Match struct {
	Tool
	Clear bool
}

// Matches is [Host.Search] for a caller that would rather have nothing than the least bad.
func (h *Host) Matches(ctx context.Context, query string, limit int) (matches []Match, note string) {
	c := h.currentCatalog()
	ranking := h.search.Search(ctx, query, limit)
	for place, doc := range ranking.Docs {
		if i, found := c.byOwnName[[2]string{doc.Server, doc.Name}]; found {
			matches = append(matches, Match{c.tools[i], ranking.Clear[place]})
		}
	}
	return matches, ranking.Note
}

// SearchIndex is what [Host.Search] uses, with the tools as they are now.
func (h *Host) SearchIndex() *search.Index {
	h.currentCatalog()
	return h.search
}
