package dashboard

import (
	"bytes"
	"crypto/sha256"
	"embed"
	"fmt"
	"html/template"
	"log/slog"
	"net/http"
	"strings"
	"sync"
	"time"

	"perch/internal/logfile"
)

//go:embed templates static
var files embed.FS

var templates = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("").Funcs(templateFuncs()).ParseFS(files, "templates/*.html"))
})

// render returns the HTML of a template.
func render(name string, data any) template.HTML {
	var html strings.Builder
	if err := templates().ExecuteTemplate(&html, name, data); err != nil {
		slog.Error("cannot render a page", "template", name, "error", err)
		return `<p class="alert bad" role="alert">This part of the page cannot be shown; see <code>perch logs daemon</code>.</p>`
	}
	return template.HTML(html.String())
}

func writeHTML(w http.ResponseWriter, status int, html template.HTML) {
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(status)
	_, _ = fmt.Fprint(w, html)
}

// serveStatic sets an ETag, since embedded files have no time by which a browser could tell that a new build changed them.
func serveStatic(w http.ResponseWriter, r *http.Request) {
	name := r.PathValue("file")
	content, err := files.ReadFile("static/" + name)
	if err != nil {
		http.NotFound(w, r)
		return
	}
	if strings.HasSuffix(name, ".js") { // Windows' registry may map .js to text/plain, which a browser refuses to run.
		w.Header().Set("Content-Type", "text/javascript; charset=utf-8")
	}
	w.Header().Set("Cache-Control", "no-cache")
	w.Header().Set("ETag", fmt.Sprintf(`"%.8x"`, sha256.Sum256(content)))
	http.ServeContent(w, r, name, time.Time{}, bytes.NewReader(content))
}

// logLines is how much of a log a page shows.
const logLines = 200

// logView is the data of the template "log".
type logView struct {
	Path, Text string
	Problem    error
}

func readLog(path string) logView {
	lines, err := logfile.Tail(path, logLines)
	return logView{Path: path, Text: strings.Join(lines, "\n"), Problem: err}
}
