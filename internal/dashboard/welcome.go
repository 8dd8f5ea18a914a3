package dashboard

import (
	"perch/internal/host"
	"perch/internal/local/install"
)

// welcomeView is the empty chat: what a first answer, and a first tool, still take.
type welcomeView struct {
	NeedsModel     bool
	Tools, Servers int
	Python         *pythonOffer
	Found          []foundServers
}

func (d *Dashboard) welcome(v *visit) *welcomeView {
	view := &welcomeView{}
	if route, err := v.settings.LLM.ChatRoute(""); err == nil && route.IsLocal() && v.problem == nil {
		_, err = install.Load(d.options.Home)
		view.NeedsModel = err != nil
	}
	for _, server := range d.options.Host.Servers() {
		if server.State != host.Disabled {
			view.Tools, view.Servers = view.Tools+server.Tools, view.Servers+1
		}
	}
	// The offers stay until there is both a tool and a chat, so that taking one does not lose the other.
	if _, noChat := d.options.History.Latest(v.Context()); noChat != nil || view.Servers == 0 {
		view.Python = d.pythonOffer()
		view.Found = d.findServers(v.settings)
	}
	return view
}
