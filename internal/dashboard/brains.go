package dashboard

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"perch/internal/agent/loops"
	"perch/internal/agent/routing"
	"perch/internal/config"
)

// listedRuns is how many of a loop's last runs are shown.
const listedRuns = 5

type brainsView struct {
	routing.Overview
	Loops      []loops.Status
	ConfigPath string
}

func (d *Dashboard) brains(v *visit) (_ screen, err error) {
	view := brainsView{ConfigPath: d.options.Home.Config()}
	if view.Overview, err = d.options.Brains.Overview(); err == nil {
		view.Loops, err = d.options.Loops.Statuses(v.Context(), listedRuns)
	}
	// The local model and the person's own come before those that merely exist.
	rank := func(b routing.Backend) int {
		return slices.Index([]bool{b.Name == config.LocalBackend, b.Declared, true}, true)
	}
	slices.SortStableFunc(view.Backends, func(a, b routing.Backend) int { return rank(a) - rank(b) })
	return screen{Title: "Brains", Section: "settings", template: "brains", data: view}, err
}

func (d *Dashboard) backendModels(r *http.Request) ([]string, error) {
	return d.options.Brains.Models(r.Context(), r.FormValue("backend"))
}

func (d *Dashboard) testBrain(r *http.Request) (outcome, error) {
	trial, err := d.options.Brains.Test(r.Context(), field(r, "brain"))
	return outcome{Result: render("trial", trial)}, err
}

func (d *Dashboard) setRoute(r *http.Request) (outcome, error) {
	role, target := field(r, "purpose"), field(r, "brain")
	return notice("The route of %s is saved.", role), d.edit(func(e *config.Editor) error {
		if !slices.Contains(config.Roles(), role) {
			return fmt.Errorf("there is no role %q", role)
		}
		if _, err := e.Config().LLM.ChatRoute(target); target != "" && err != nil {
			return err
		}
		return e.SetRoute(role, target)
	})
}

func (d *Dashboard) changeFallbacks(r *http.Request) (outcome, error) {
	return outcome{}, d.edit(func(e *config.Editor) error {
		target, fallbacks := field(r, "brain"), slices.Clone(e.Config().LLM.Fallbacks)
		switch i, change := slices.Index(fallbacks, target), field(r, "change"); {
		case change == "remove" && i >= 0:
			fallbacks = slices.Delete(fallbacks, i, i+1)
		case change == "raise" && i > 0:
			fallbacks[i-1], fallbacks[i] = fallbacks[i], fallbacks[i-1]
		case change != "add":
		case target == "":
			return errors.New("name a brain, such as `claude:sonnet`")
		case i >= 0:
			return fmt.Errorf("`%s` is a fallback already", target)
		default:
			if _, err := e.Config().LLM.ChatRoute(target); err != nil {
				return err
			}
			fallbacks = append(fallbacks, target)
		}
		return e.SetFallbacks(fallbacks)
	})
}

// backendFields are a backend as its form has it. Its URL and command are concealed as a server's are.
type backendFields struct {
	config.Backend
	Name, URL, CommandLine string
}

func asServer(backend config.Backend) config.Server {
	return config.Server{URL: backend.HTTP, Args: backend.Command}
}

func (d *Dashboard) backendForm(r *http.Request) (backendFields, error) {
	settings, err := d.options.Settings()
	if err != nil {
		return backendFields{}, err
	}
	backend := settings.LLM.AllBackends()[r.FormValue("backend")]
	shown := asServer(backend).Concealed()
	return backendFields{Backend: backend, Name: r.FormValue("backend"), URL: shown.URL, CommandLine: joinWords(shown.Args)}, nil
}

func (d *Dashboard) saveBackend(r *http.Request) (outcome, error) {
	name := field(r, "label")
	return notice("The backend %s is saved.", name), d.edit(func(e *config.Editor) error {
		if _, declared := e.Config().LLM.Backends[name]; declared && r.FormValue("backend") != name {
			return fmt.Errorf("there is already a backend named %q; choose another name, or edit that one", name)
		}
		backend, err := readBackend(r, e.Config().LLM.AllBackends()[r.FormValue("backend")])
		if err != nil {
			return err
		}
		return e.SetBackend(name, backend, field(r, "secret"))
	})
}

// readBackend lays the form over backend, which keeps what the form has no field for.
func readBackend(r *http.Request, backend config.Backend) (_ config.Backend, err error) {
	var typed config.Server
	if field(r, "kind") == "url" {
		typed.URL, backend.Format, backend.Handoff = field(r, "url"), field(r, "format"), ""
		if !strings.HasPrefix(typed.URL, "http://") && !strings.HasPrefix(typed.URL, "https://") && !strings.HasPrefix(typed.URL, "${") {
			return backend, errors.New("the URL must begin with http:// or https://")
		}
	} else if typed.Args, err = splitWords(field(r, "command")); err != nil {
		return backend, err
	} else if backend.HTTP != "" {
		backend.Format = ""
	}
	if backend.Context, err = strconv.Atoi(cmp.Or(field(r, "context"), "0")); err != nil {
		return backend, errors.New("the context must be a number of tokens, such as 32768")
	}
	typed, err = unhide(typed, asServer(backend))
	backend.HTTP, backend.Command = typed.URL, typed.Args
	return backend, err
}

func (d *Dashboard) removeBackend(r *http.Request) (outcome, error) {
	return outcome{}, d.edit(func(e *config.Editor) error { return e.RemoveBackend(field(r, "brain")) })
}

func (d *Dashboard) runLoop(r *http.Request) (outcome, error) {
	return outcome{}, d.options.Loops.RunNow(r.FormValue("loop"))
}
