package gateway

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"perch/internal/host"
	"perch/internal/mcp/wire"
	"perch/internal/plain"
)

// allServers offers every server, with tools and prompts named <server>__<name>.
// Resources keep their URIs, so that the links in results lead to them.
type allServers struct {
	host      *host.Host
	directory *directory
	modern    bool // the client is
}

// aliasScheme begins the URI of a resource whose own an earlier server has too. Its server and own URI follow.
const aliasScheme = "perch-server://"

func (a allServers) greeting(context.Context) (greeting, error) {
	var instructions strings.Builder
	instructions.WriteString("perch's gateway to several MCP servers. Their tools and prompts are named <server>__<name>.")
	said := a.host.Instructions()
	for _, server := range a.servers() {
		if text := said[server.Name()]; text != "" {
			fmt.Fprintf(&instructions, "\n\n## %s\n%s", server.Name(), text)
		}
	}
	return greeting{capabilities: everyCapability, instructions: instructions.String()}, nil
}

func (a allServers) servers() []*host.Server { return a.host.All() }

func (a allServers) tool(ctx context.Context, name string) (host.Tool, error) {
	return a.host.Find(ctx, name)
}

func (a allServers) list(ctx context.Context, list wire.List) (entries []json.RawMessage, err error) {
	if list == wire.Tools {
		err = a.host.Await(ctx, host.ListGrace)
		for _, tool := range a.host.Tools() {
			if !tool.Denied {
				entries = append(entries, definitionOf(tool, a.modern).With("name", tool.GatewayName).JSON())
			}
		}
		return entries, err
	}
	taken := map[string]bool{}
	for _, listing := range a.directory.gather(ctx, a.servers(), list, true) {
		for _, entry := range listing.entries {
			fields := wire.ObjectOf(entry)
			key := fields.Text(list.Key)
			if list == wire.Prompts {
				key = host.GatewayName(listing.server.Name(), key)
			} else if taken[key] {
				key = aliasScheme + url.PathEscape(listing.server.Name()) + "/" + key
			}
			taken[key] = true
			entries = append(entries, fields.With(list.Key, key).JSON())
		}
	}
	return entries, nil
}

func (a allServers) locate(ctx context.Context, list wire.List, key string) (places []place, err error) {
	if list == wire.Prompts {
		return a.locatePrompt(ctx, key)
	}
	if alias, isAlias := strings.CutPrefix(key, aliasScheme); isAlias {
		escaped, own, _ := strings.Cut(alias, "/")
		name, _ := url.PathUnescape(escaped)
		if server, err := a.host.Server(name); err == nil {
			return []place{{server, own}}, nil
		}
	}
	// A resource need not be listed, so a server is the likelier the more of the URI's beginning it lists.
	likeness := map[*host.Server]int{}
	for _, list := range []wire.List{wire.Resources, wire.Templates} {
		for _, listing := range a.directory.gather(ctx, a.servers(), list, false) {
			for _, entry := range listing.entries {
				likeness[listing.server] = max(likeness[listing.server], likenessOf(key, wire.View(entry).Get(list.Key).Str))
			}
		}
	}
	for _, server := range a.servers() {
		if greeting, err := server.Greeting(ctx, 0); err == nil && greeting.Offers("resources") {
			places = append(places, place{server, key})
		}
	}
	slices.SortStableFunc(places, func(x, y place) int { return cmp.Compare(likeness[y.server], likeness[x.server]) })
	switch {
	case len(places) == 0:
		failure := wire.Errorf(wire.CodeResourceNotFound, "no server has the resource %q", plain.Excerpt(key, 200))
		failure.Data = wire.Object{}.With("uri", key).JSON()
		return nil, failure
	case likeness[places[0].server] > len(key):
		return places[:1], nil
	case likeness[places[0].server] > 0: // the others need not learn of the URI
		return slices.DeleteFunc(places, func(p place) bool { return likeness[p.server] == 0 }), nil
	default:
		return places, nil
	}
}

// likenessOf is the length of the beginning that two URIs share, one more if they are the same, and zero if their schemes differ.
func likenessOf(uri, listed string) (shared int) {
	if uri == listed {
		return len(uri) + 1
	}
	for shared < min(len(uri), len(listed)) && uri[shared] == listed[shared] {
		shared++
	}
	if !strings.Contains(uri[:shared], ":") {
		return 0
	}
	return shared
}

func (a allServers) locatePrompt(ctx context.Context, name string) ([]place, error) {
	for _, fresh := range []bool{false, true} {
		for _, listing := range a.directory.gather(ctx, a.servers(), wire.Prompts, fresh) {
			for _, entry := range listing.entries {
				if own := wire.ObjectOf(entry).Text("name"); host.GatewayName(listing.server.Name(), own) == name {
					return []place{{listing.server, own}}, nil
				}
			}
		}
	}
	return nil, wire.Errorf(wire.CodeInvalidParams, "there is no prompt %q; prompts are named <server>__<name>", plain.Excerpt(name, 128))
}
