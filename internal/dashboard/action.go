package dashboard

import (
	"errors"
	"fmt"
	"html/template"
	"net/http"
	"strconv"
	"strings"

	"perch/internal/config"
	"perch/internal/httpx"
	"perch/internal/mcp/wire"
)

// outcome tells a page what came of its form. static/forms.js has its other end.
type outcome struct {
	// Notice is shown for a moment, and Result stays, in the form's output.
	Notice template.HTML `json:"notice,omitempty"`
	Result template.HTML `json:"result,omitempty"`
	// Dialog is a report to be read before going on.
	Dialog template.HTML `json:"dialog,omitempty"`
	// Go is the page to go to, and Open one for a new tab.
	Go   string `json:"go,omitempty"`
	Open string `json:"open,omitempty"`
	// Value is for the page's own script.
	Value string `json:"value,omitempty"`
}

func notice(format string, args ...any) outcome {
	return outcome{Notice: sentence(fmt.Sprintf(format, args...))}
}

// action serves a form. A failure is answered with its words, which the page shows beside the form.
func (d *Dashboard) action(act func(*http.Request) (outcome, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var result outcome
		err := readForm(w, r)
		if err == nil {
			result, err = act(r)
		}
		d.announce()
		if err != nil {
			http.Error(w, err.Error(), http.StatusUnprocessableEntity)
			return
		}
		httpx.WriteJSON(w, http.StatusOK, result)
	}
}

func (d *Dashboard) announce() { d.acted.Change(func() {}) }

// readForm keeps all in memory, and undoes what a browser does to line ends.
func readForm(w http.ResponseWriter, r *http.Request) error {
	r.Body = http.MaxBytesReader(w, r.Body, wire.MaxSize)
	err := r.ParseMultipartForm(wire.MaxSize)
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return fmt.Errorf("this is past the limit of %d MiB; send less at once", wire.MaxSize>>20)
	}
	if err != nil && !errors.Is(err, http.ErrNotMultipart) {
		return fmt.Errorf("the form cannot be read: %w", err)
	}
	for _, values := range r.Form {
		for i, value := range values {
			values[i] = strings.ReplaceAll(value, "\r\n", "\n")
		}
	}
	return nil
}

// field is a value of the form or the query, without the space around it.
func field(r *http.Request, name string) string { return strings.TrimSpace(r.FormValue(name)) }

// edit changes config.yaml or .env, and applies the change.
func (d *Dashboard) edit(change func(*config.Editor) error) error {
	if err := config.Edit(d.options.Home, change); err != nil {
		return err
	}
	_, err := d.options.Settings()
	return err
}

func number(text string) int64 {
	n, _ := strconv.ParseInt(text, 10, 64)
	return n
}
