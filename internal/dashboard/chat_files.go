package dashboard

import (
	"cmp"
	"mime"
	"net/http"
	"strings"
	"unicode"

	"perch/internal/agent"
	"perch/internal/agent/history"
)

func (d *Dashboard) exportChat(w http.ResponseWriter, r *http.Request) {
	chat, _ := d.storedChat(r) // the export fails as this does
	text, err := d.options.Agent.Export(r.Context(), r.PathValue("chat"))
	if err == nil {
		words := strings.FieldsFunc(chat.Title, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
		name := cmp.Or(strings.Join(words[:min(len(words), 8)], "-"), "chat") + ".md"
		w.Header().Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": name}))
	}
	serveStored(w, "text/markdown; charset=utf-8", []byte(text), err)
}

// answerText is the Markdown of one turn's answer, to be copied.
func (d *Dashboard) answerText(w http.ResponseWriter, r *http.Request) {
	id := number(r.FormValue("turn"))
	opened, _, err := d.openTurns(r.Context(), r.PathValue("chat"), history.Span{After: id - 1})
	var parts []string
	if len(opened.Turns) > 0 && opened.Turns[0].ID == id {
		for _, b := range opened.Turns[0].Blocks {
			if b.Kind == agent.Said {
				parts = append(parts, b.Text())
			}
		}
	}
	serveStored(w, "text/plain; charset=utf-8", []byte(strings.Join(parts, "\n\n")), err)
}

func (d *Dashboard) wholeResult(w http.ResponseWriter, r *http.Request) {
	text, err := d.options.History.Result(r.Context(), r.PathValue("chat"), r.FormValue("call"))
	serveStored(w, "text/plain; charset=utf-8", []byte(text), err)
}

func (d *Dashboard) image(w http.ResponseWriter, r *http.Request) {
	image, err := d.options.History.Image(r.Context(), r.PathValue("image"))
	serveStored(w, image.MediaType, image.Data, err)
}

func serveStored(w http.ResponseWriter, mediaType string, data []byte, err error) {
	if err != nil {
		http.Error(w, err.Error(), http.StatusNotFound)
		return
	}
	w.Header().Set("Content-Type", mediaType)
	_, _ = w.Write(data)
}
