package dashboard

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"

	"perch/internal/home"
	"perch/internal/host"
	"perch/internal/repl"
)

const (
	// workFolder is on offer for a session, and is made when it is first used.
	workFolder    = "~/perch-work"
	listedFolders = 50
)

// pythonOffer is the form that starts a headless session.
type pythonOffer struct {
	Folder     string
	CanSandbox bool
	// Servers can be opened to a sandboxed session.
	Servers []string
}

func (d *Dashboard) pythonOffer() *pythonOffer {
	if d.options.Python.Current() != nil {
		return nil
	}
	offer := &pythonOffer{Folder: workFolder, CanSandbox: d.options.Python.CanSandbox()}
	for _, server := range d.options.Host.Servers() {
		if server.State != host.Disabled {
			offer.Servers = append(offer.Servers, server.Name)
		}
	}
	return offer
}

type pythonView struct {
	Session   *repl.Info
	Stoppable bool
	Offer     *pythonOffer
}

func (d *Dashboard) python(v *visit) (screen, error) {
	view := pythonView{Session: d.options.Python.Current(), Offer: d.pythonOffer()}
	view.Stoppable = view.Session != nil && view.Session.Headless && d.options.Python.Busy()
	follow := func(ctx context.Context, send func(...update)) {
		ctx, stop := context.WithCancel(ctx)
		defer stop()
		d.options.Python.Follow(ctx, func(change repl.Update) {
			send(pythonUpdates(change)...)
			if asksOnce(v.Request) {
				stop()
			}
		})
	}
	return screen{Title: "Python", Section: "python", Script: "python.js", template: "python", data: view, follow: follow}, nil
}

// cellView tells a cell from another session's of the same number.
type cellView struct {
	repl.Cell
	Session string
}

func (c cellView) Element() string { return fmt.Sprintf("cell-%s-%d", c.Session, c.ID) }

// PictureURLs keeps to a bound of its own, since a sandboxed session may claim any count.
func (c cellView) PictureURLs() (urls []string) {
	for n := range min(c.Pictures, 100) {
		urls = append(urls, fmt.Sprintf("/python/picture?session=%s&cell=%d&n=%d", c.Session, c.ID, n))
	}
	return urls
}

func pythonUpdates(change repl.Update) (updates []update) {
	var cells []cellView
	for _, cell := range change.Cells {
		cells = append(cells, cellView{cell, change.Session.ID})
	}
	if change.Reset {
		updates = []update{{ID: "cells", HTML: render("cells", cells)}}
		cells = nil
	}
	for _, cell := range cells {
		updates = append(updates, update{ID: cell.Element(), Within: "cells", HTML: render("cell", cell)})
	}
	if change.Reset || change.Variables != nil {
		updates = append(updates, update{ID: "variables", HTML: render("variables", change.Variables)})
	}
	return updates
}

func (d *Dashboard) startPython(r *http.Request) (outcome, error) {
	if field(r, "folder") == workFolder {
		if err := os.MkdirAll(home.Expand(workFolder), 0o700); err != nil {
			return outcome{}, err
		}
	}
	// A first start may fetch IPython, and goes on if the person moves to another page meanwhile.
	err := d.options.Python.Start(context.WithoutCancel(r.Context()), repl.Headless{
		Dir: field(r, "folder"), Unsandboxed: r.Form.Has("unsandboxed"), AllowTools: r.Form["allow"],
	})
	return notice("Python is running. Every brain can use it now."), err
}

func (d *Dashboard) stopPython(*http.Request) (outcome, error) {
	d.options.Python.Stop()
	return outcome{}, nil
}

func (d *Dashboard) runCell(r *http.Request) (outcome, error) {
	_, err := d.options.Python.Run(r.Context(), r.FormValue("code"))
	return outcome{}, err
}

func (d *Dashboard) interruptCell(r *http.Request) (outcome, error) {
	return outcome{}, d.options.Python.Interrupt(r.Context(), int(number(r.FormValue("cell"))))
}

func (d *Dashboard) cellPicture(w http.ResponseWriter, r *http.Request) {
	if current := d.options.Python.Current(); current == nil || current.ID != r.FormValue("session") {
		http.Error(w, "that Python session has ended", http.StatusNotFound)
		return
	}
	picture, err := d.options.Python.Picture(r.Context(), int(number(r.FormValue("cell"))), int(number(r.FormValue("n"))))
	serveStored(w, picture.MediaType, picture.Data, err)
}

// folders completes a path as it is typed. A browser cannot choose a folder on the daemon's machine.
func folders(r *http.Request) (paths []string, _ error) {
	parent, begun := filepath.Split(r.FormValue("typed"))
	if !filepath.IsAbs(home.Expand(parent)) {
		return nil, nil
	}
	entries, _ := os.ReadDir(home.Expand(parent)) // what cannot be read has nothing to suggest
	for _, entry := range entries {
		hidden := strings.HasPrefix(entry.Name(), ".") && begun == ""
		if entry.IsDir() && !hidden && strings.HasPrefix(strings.ToLower(entry.Name()), strings.ToLower(begun)) && len(paths) < listedFolders {
			paths = append(paths, parent+entry.Name())
		}
	}
	return paths, nil
}
