package dashboard

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/tidwall/gjson"

	"perch/internal/approval/form"
	"perch/internal/host"
	"perch/internal/mcp/wire"
)

const (
	// listPatience keeps one hung server from holding up the menu of all.
	listPatience = 3 * time.Second
	mostOffers   = 500
)

// offer is a server's prompt or resource.
type offer struct {
	Server, Name, Description string
	// URI is a resource's, or the pattern of a template.
	URI      string
	Template bool
	// Fields are a prompt's arguments.
	Fields []form.Field
}

type offers struct {
	Items    []offer
	Problems []error
	// Cut counts those that are left out.
	Cut int
}

// gather asks every running server, at once, for its lists.
func (d *Dashboard) gather(ctx context.Context, lists ...wire.List) (all offers) {
	ctx, cancel := context.WithTimeout(ctx, listPatience)
	defer cancel()
	servers := slices.DeleteFunc(slices.Clone(d.options.Host.All()), func(s *host.Server) bool { return s.Status().State != host.Ready })
	found := make([]offers, len(servers))
	var asking sync.WaitGroup
	for i, server := range servers {
		asking.Go(func() { found[i] = offersOf(ctx, server, lists) })
	}
	asking.Wait()
	for _, own := range found {
		kept := min(len(own.Items), mostOffers)
		all.Items = append(all.Items, own.Items[:kept]...)
		all.Problems = append(all.Problems, own.Problems...)
		all.Cut = all.Cut + len(own.Items) - kept
	}
	return all
}

func offersOf(ctx context.Context, server *host.Server, lists []wire.List) (own offers) {
	for _, list := range lists {
		entries, err := server.List(ctx, list)
		if err != nil {
			return offers{Items: own.Items, Problems: []error{err}}
		}
		for _, raw := range entries {
			entry := gjson.ParseBytes(raw)
			item := offer{
				Server:      server.Name(),
				Name:        entry.Get("name").Str,
				Description: entry.Get("description").Str,
				URI:         cmp.Or(entry.Get("uri").Str, entry.Get("uriTemplate").Str),
				Template:    list == wire.Templates,
			}
			for _, argument := range entry.Get("arguments").Array() {
				name := argument.Get("name").Str
				item.Fields = append(item.Fields, form.Field{
					Name: name, Title: name, Kind: form.Text, Description: argument.Get("description").Str, Required: argument.Get("required").Bool(),
				})
			}
			own.Items = append(own.Items, item)
		}
	}
	return own
}

func (d *Dashboard) prompts(r *http.Request) (offers, error) {
	return d.gather(r.Context(), wire.Prompts), nil
}

func (d *Dashboard) resources(r *http.Request) (offers, error) {
	return d.gather(r.Context(), wire.Resources, wire.Templates), nil
}

func (d *Dashboard) promptForm(r *http.Request) (offer, error) {
	server, err := d.options.Host.Server(r.FormValue("server"))
	if err != nil {
		return offer{}, err
	}
	own := offersOf(r.Context(), server, []wire.List{wire.Prompts})
	if i := slices.IndexFunc(own.Items, func(o offer) bool { return o.Name == r.FormValue("prompt") }); i >= 0 {
		return own.Items[i], nil
	}
	if len(own.Problems) > 0 {
		return offer{}, own.Problems[0]
	}
	return offer{}, fmt.Errorf("the server %q no longer has this prompt", server.Name())
}

// fillPrompt returns a prompt's text, for the person to read before they send it.
func (d *Dashboard) fillPrompt(r *http.Request) (outcome, error) {
	arguments := map[string]string{}
	for name, typed := range valuesOf(r) {
		if typed[0] != "" {
			arguments[name] = typed[0]
		}
	}
	result, err := d.options.Host.Prompt(r.Context(), r.FormValue("server"), r.FormValue("prompt"), arguments)
	return outcome{Value: result.Text}, err
}
