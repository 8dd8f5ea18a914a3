package markup

import (
	"html/template"
	"strings"

	"perch/internal/highlight"
)

// linesPerSpan is how many lines share an element. While code grows, a browser lays out only the last element again.
const linesPerSpan = 40

// Code renders source with a CSS class on each highlighted token.
func Code(language, source string) template.HTML {
	var out codeWriter
	out.Grow(4 * len(source))
	out.WriteString(`<pre tabindex="0"><code><span class="lines">`)
	written, at := 0, 0
	for text, class := range highlight.Tokens(language, source) {
		if class != "" { // Plain tokens in a row are written in one piece.
			out.token(source[written:at], "")
			out.token(text, class)
			written = at + len(text)
		}
		at += len(text)
	}
	out.token(source[written:], "")
	out.WriteString("</span></code></pre>")
	return template.HTML(out.String())
}

type codeWriter struct {
	strings.Builder
	lines int
}

var escaper = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;", "\x00", "\uFFFD")

func (w *codeWriter) token(text string, class highlight.Class) {
	for line := range strings.Lines(text) {
		if w.lines == linesPerSpan {
			w.lines = 0
			w.WriteString(`</span><span class="lines">`)
		}
		if class != "" {
			w.WriteString(`<span class="`)
			w.WriteString(string(class))
			w.WriteString(`">`)
		}
		_, _ = escaper.WriteString(w, line)
		if class != "" {
			w.WriteString("</span>")
		}
		if strings.HasSuffix(line, "\n") {
			w.lines++
		}
	}
}

// CodeBlock is [Code] under a bar with the language's name, and a button that copies it.
func CodeBlock(language, source string) template.HTML {
	return template.HTML(`<div class="code"><div class="code-bar"><span>`+template.HTMLEscapeString(language)+
		`</span><button type="button" class="quiet small" data-copy=".code">Copy</button></div>`) +
		Code(language, strings.TrimSuffix(source, "\n")) + "</div>"
}
