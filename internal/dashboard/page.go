package dashboard

import (
	"context"
	"errors"
	"fmt"
	"html/template"
	"net/http"
	"strings"

	"perch/internal/agent/history"
	"perch/internal/config"
)

// visit is a request for a page, with the settings as they are now.
type visit struct {
	*http.Request
	// settings are the defaults while config.yaml has a problem.
	settings *config.Config
	problem  error
	// live says that the browser has the page already.
	live bool
}

// screen is what a page shows beside the sidebar.
type screen struct {
	Title string
	// Section is the entry of the sidebar that it belongs to, and Script its own module, if it has one.
	Section, Script string
	template        string
	data            any
	// follow, if set, keeps up to date what the template marks with data-keep.
	follow func(ctx context.Context, send func(...update))
}

type view func(*visit) (screen, error)

// frame is a whole page. All but its screen's own script can change while it is open.
type frame struct {
	screen
	Theme               string
	Sidebar, Desk, Main template.HTML
	status              int
}

// missing is the error of a page that is not there.
type missing struct{ error }

var errNoPage = missing{errors.New("there is no such page")}

// page serves a view as a document, or as a stream of its changes.
func (d *Dashboard) page(view view) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Vary", "Accept")
		if wantsStream(r) {
			d.stream(w, r, view)
			return
		}
		page := d.frame(r, view, false)
		writeHTML(w, page.status, render("page", page))
	}
}

func wantsStream(r *http.Request) bool {
	return strings.Contains(r.Header.Get("Accept"), "text/event-stream")
}

func (d *Dashboard) visit(r *http.Request, live bool) *visit {
	v := &visit{Request: r, live: live}
	v.settings, v.problem = d.options.Settings()
	if v.settings == nil {
		v.settings = config.Default()
	}
	return v
}

func (d *Dashboard) frame(r *http.Request, view view, live bool) frame {
	v := d.visit(r, live)
	page := frame{Theme: themeOf(r), status: http.StatusOK}
	var err error
	if page.screen, err = view(v); err != nil {
		page.screen = screen{Title: "This page cannot be shown", template: "failure"}
		page.status = http.StatusInternalServerError
		if _, isMissing := errors.AsType[missing](err); isMissing || errors.Is(err, history.ErrNoChat) {
			page.Title, page.status = "Not found", http.StatusNotFound
		}
		page.data = []any{page.Title, err}
	}
	sidebar, desk := d.sidebar(v, page.Section), d.desk(v)
	page.Sidebar = render("sidebar", sidebar)
	page.Desk = render("desk", desk)
	page.Main = render(page.template, page.data)
	page.Title += " · perch"
	if len(desk.Questions)+sidebar.Waiting > 0 {
		page.Title = fmt.Sprintf("(%d) %s", len(desk.Questions)+sidebar.Waiting, page.Title)
	}
	return page
}

// themeOf is the theme that the person chose, or "" for the system's. It is a cookie so that no page flashes in the other.
func themeOf(r *http.Request) string {
	if cookie, err := r.Cookie("perch-theme"); err == nil && (cookie.Value == "light" || cookie.Value == "dark") {
		return cookie.Value
	}
	return ""
}

// fragment serves a part that a page loads on demand, such as a dialog's content.
func fragment[T any](name string, load func(*http.Request) (T, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		data, err := load(r)
		if err != nil {
			http.Error(w, err.Error(), http.StatusUnprocessableEntity)
			return
		}
		writeHTML(w, http.StatusOK, render(name, data))
	}
}
