package dashboard

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"

	"perch/internal/config"
)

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
		typed.URL = field(r, "url")
		backend.Format = field(r, "format")
		backend.Handoff = ""
		if !strings.HasPrefix(typed.URL, "http://") && !strings.HasPrefix(typed.URL, "https://") && !strings.HasPrefix(typed.URL, "${") {
			return backend, errors.New("the URL must begin with http:// or https://")
		}
	} else {
		if typed.Args, err = splitWords(field(r, "command")); err != nil {
			return backend, err
		}
		if backend.HTTP != "" { // the format was that of its URL
			backend.Format = ""
		}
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
