package dashboard

import (
	"errors"
	"fmt"
	"net/http"
	"slices"

	"perch/internal/agent/loops"
	"perch/internal/agent/routing"
	"perch/internal/config"
)

// listedRuns is how many of a loop's last runs are shown.
const listedRuns = 5

type brainsView struct {
	routing.Overview
	Loops []loops.Status
}

func (d *Dashboard) brains(v *visit) (_ screen, err error) {
	var view brainsView
	if view.Overview, err = d.options.Brains.Overview(); err == nil {
		view.Loops, err = d.options.Loops.Statuses(v.Context(), listedRuns)
	}
	// The local model and the person's own come before those that merely exist.
	rank := func(b routing.Backend) int {
		switch {
		case b.Name == config.LocalBackend:
			return 0
		case b.Declared:
			return 1
		}
		return 2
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
		target := field(r, "brain")
		fallbacks := slices.Clone(e.Config().LLM.Fallbacks)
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
