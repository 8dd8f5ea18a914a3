package dashboard

import (
	"context"
	"html/template"
	"net/http"
	"sync"
	"time"

	"perch/internal/dashboard/markup"
	"perch/internal/httpx"
)

const (
	// glance is how soon a page shows what nobody announces: an install's progress, or an edit of config.yaml.
	glance = 700 * time.Millisecond
	// rest is the least time between two renderings of a page.
	rest = 50 * time.Millisecond
)

// update is one change to an open page. static/live.js has its other end.
type update struct {
	Title string `json:"title,omitempty"`
	// ID is the element whose content becomes HTML, or takes the Splices. If it is missing, it is added to Within.
	ID      string          `json:"id,omitempty"`
	Within  string          `json:"within,omitempty"`
	HTML    template.HTML   `json:"html"`
	Splices []markup.Splice `json:"splices,omitempty"`
	// After, if set, keeps the children of ID whose data-order is at most this.
	After *int64 `json:"after,omitempty"`
}

// asksOnce tells a tab that has no connection to spare, and asks again and again.
func asksOnce(r *http.Request) bool { return r.Header.Get("Perch-Once") != "" }

// stream sends each part of a page, and then again whenever it differs, until the browser leaves or is signed out.
func (d *Dashboard) stream(w http.ResponseWriter, r *http.Request, view view) {
	defer d.options.Questions.Watch()()
	var following sync.WaitGroup
	defer following.Wait()
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	events := httpx.NewEvents(w)
	var sending sync.Mutex
	send := func(updates ...update) {
		sending.Lock()
		defer sending.Unlock()
		if len(updates) > 0 {
			events.Send("", updates)
		}
	}

	shown := map[string]update{}
	for first := true; d.logins.valid(r); first = false {
		hosted := d.options.Host
		asked := d.options.Questions.Changed()
		acted := d.acted.Changed()
		served := hosted.Changed()
		audited := hosted.ActivityChanged()
		page := d.frame(r, view, true)
		var changes []update
		for _, part := range []update{{Title: page.Title}, {ID: "sidebar", HTML: page.Sidebar}, {ID: "desk", HTML: page.Desk}, {ID: "screen", HTML: page.Main}} {
			if was, sent := shown[part.ID]; !sent || was.HTML != part.HTML || was.Title != part.Title {
				shown[part.ID] = part
				changes = append(changes, part)
			}
		}
		send(changes...)
		if first && page.follow != nil {
			following.Go(func() { page.follow(ctx, send) })
		}
		if asksOnce(r) {
			following.Wait()
			return
		}
		time.Sleep(rest)
		select {
		case <-ctx.Done():
			return
		case <-acted:
		case <-asked:
		case <-served:
		case <-audited:
		case <-time.After(glance):
		}
	}
}
