package dashboard

import (
	"cmp"
	"net/http"
	"strconv"
	"time"

	"perch/internal/agent/history"
	"perch/internal/host"
	"perch/internal/local"
	"perch/internal/local/install"
)

// listedChats is how many chats the sidebar has at first.
const listedChats = 40

type sidebarView struct {
	Section, Current, Search string
	Groups                   []chatGroup
	// More is how many chats to list next, if there are more.
	More    int
	Problem error
	// Turns has the chats that are answering, and Waiting counts those that ask the person.
	Turns   map[string]bool
	Waiting int

	Installed string
	Model     local.Status
	// Troubled counts the servers that failed or need a login.
	Troubled int
	Gateway  string
}

type chatGroup struct {
	Name  string
	Chats []history.Hit
}

func (d *Dashboard) sidebar(v *visit, section string) sidebarView {
	view := sidebarView{
		Section: section, Current: cmp.Or(v.PathValue("chat"), v.FormValue("chat")), Search: field(v.Request, "search"),
		Turns: d.options.Agent.Turns(), Model: d.options.Model.Status(), Gateway: d.gatewayURL(v.Request),
	}
	for _, waits := range view.Turns {
		if waits {
			view.Waiting++
		}
	}
	for _, server := range d.options.Host.Servers() {
		if server.State == host.Failed || server.State == host.NeedsLogin {
			view.Troubled++
		}
	}
	if record, err := install.Load(d.options.Home); err == nil {
		view.Installed = record.Model
	}

	limit, _ := strconv.Atoi(v.FormValue("chats"))
	limit = min(max(limit, listedChats), 1<<20)
	var hits []history.Hit
	hits, view.Problem = d.findChats(v, view.Search, limit+1)
	if len(hits) > limit {
		hits, view.More = hits[:limit], 3*limit
	}
	for _, hit := range hits {
		if name := ageOf(hit.UpdatedAt, time.Now()); len(view.Groups) == 0 || view.Groups[len(view.Groups)-1].Name != name {
			view.Groups = append(view.Groups, chatGroup{Name: name})
		}
		group := &view.Groups[len(view.Groups)-1]
		group.Chats = append(group.Chats, hit)
	}
	return view
}

func (d *Dashboard) findChats(v *visit, search string, limit int) (hits []history.Hit, err error) {
	if search != "" {
		return d.options.History.Search(v.Context(), search, limit)
	}
	chats, err := d.options.History.Recent(v.Context(), limit)
	for _, chat := range chats {
		hits = append(hits, history.Hit{Chat: chat})
	}
	return hits, err
}

func ageOf(then, now time.Time) string {
	today := time.Date(now.Year(), now.Month(), now.Day(), 0, 0, 0, 0, now.Location())
	switch {
	case !then.Before(today):
		return "Today"
	case !then.Before(today.AddDate(0, 0, -1)):
		return "Yesterday"
	case !then.Before(today.AddDate(0, 0, -7)):
		return "Last 7 days"
	}
	return then.Format("January 2006")
}

func (d *Dashboard) chatList(w http.ResponseWriter, r *http.Request) {
	writeHTML(w, http.StatusOK, render("sidebar", d.sidebar(d.visit(r, false), "chat")))
}
