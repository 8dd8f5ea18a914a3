package dashboard

import (
	"errors"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"perch/internal/clients"
	"perch/internal/config"
)

// discovery is what other assistants' files held a moment ago. One of them may have megabytes.
type discovery struct {
	mu      sync.Mutex
	at      time.Time
	sources []clients.Source
}

func (d *discovery) recent() []clients.Source {
	d.mu.Lock()
	defer d.mu.Unlock()
	if time.Since(d.at) > 5*time.Second {
		d.at, d.sources = time.Now(), clients.Discover()
	}
	return d.sources
}

// foundServers are those of another assistant that perch lacks.
type foundServers struct {
	Client  string
	Entries []clients.Entry
}

func (d *Dashboard) findServers(settings *config.Config) (found []foundServers) {
	for _, source := range d.discovery.recent() {
		fresh := slices.DeleteFunc(slices.Clone(source.Entries), func(entry clients.Entry) bool {
			return entry.Skipped != "" || slices.ContainsFunc(settings.MCP.Servers, func(s config.Server) bool { return s.Name == entry.Name })
		})
		if len(fresh) > 0 {
			found = append(found, foundServers{Client: source.Client, Entries: fresh})
		}
	}
	return found
}

// importServers takes a pasted text, or else the files of all assistants.
func (d *Dashboard) importServers(r *http.Request) (outcome, error) {
	var sources []clients.Source
	if r.Form.Has("text") {
		source, err := clients.Parse("the pasted text", strings.NewReader(r.FormValue("text")))
		if err != nil {
			return outcome{}, err
		}
		sources = append(sources, source)
	} else {
		sources = clients.Discover()
	}
	if len(sources) == 0 {
		return outcome{}, errors.New("no other assistant on this machine has servers any longer; add one by its form")
	}
	outcomes, err := clients.Import(d.options.Home, sources, clients.Options{Replace: r.Form.Has("replace")})
	if err == nil {
		_, err = d.options.Settings()
	}
	return outcome{Dialog: render("imported", outcomes)}, err
}
