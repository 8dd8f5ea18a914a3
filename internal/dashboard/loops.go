package dashboard

import (
	"errors"
	"net/http"
	"strings"

	"perch/internal/config"
)

func (d *Dashboard) runLoop(r *http.Request) (outcome, error) {
	return outcome{}, d.options.Loops.RunNow(r.FormValue("loop"))
}

func (d *Dashboard) loopForm(r *http.Request) (config.Loop, error) {
	settings, err := d.options.Settings()
	if err != nil {
		return config.Loop{}, err
	}
	return loopOf(r, settings)
}

// loopOf is the loop that a form edits, or a new one.
func loopOf(r *http.Request, settings *config.Config) (config.Loop, error) {
	if r.FormValue("loop") == "" {
		return config.NewLoop(), nil
	}
	i, err := settings.FindLoop(r.FormValue("loop"))
	if err != nil {
		return config.Loop{}, err
	}
	return settings.Loops[i], nil
}

func (d *Dashboard) saveLoop(r *http.Request) (outcome, error) {
	return notice("The loop %s is saved.", field(r, "label")), d.edit(func(e *config.Editor) error {
		was, err := loopOf(r, e.Config())
		if err != nil {
			return err
		}
		loop, err := readLoop(r, was)
		if err != nil {
			return err
		}
		if was.Name == "" {
			return e.AddLoop(loop)
		}
		return e.ReplaceLoop(was.Name, loop)
	})
}

func readLoop(r *http.Request, was config.Loop) (config.Loop, error) {
	every, err := config.ParseDuration(r.FormValue("every"))
	if err != nil || every <= 0 {
		return config.Loop{}, errors.New("the interval must be a duration above zero, such as `90s`, `30m` or `24h`")
	}
	loop := config.Loop{
		Name:    field(r, "label"),
		Every:   every,
		Prompt:  field(r, "prompt"),
		Allow:   strings.Fields(strings.ReplaceAll(r.FormValue("allow"), ",", " ")),
		Brain:   field(r, "brain"),
		Enabled: r.Form.Has("on"),
	}
	if loop.Prompt == strings.TrimSpace(was.Prompt) { // so that a block of lines stays as it was written
		loop.Prompt = was.Prompt
	}
	return loop, nil
}

func (d *Dashboard) removeLoop(r *http.Request) (outcome, error) {
	return outcome{}, d.edit(func(e *config.Editor) error { return e.RemoveLoop(r.FormValue("loop")) })
}
