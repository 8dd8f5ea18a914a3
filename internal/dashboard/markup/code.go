package markup

import (
	"html/template"
	"strings"

	"perch/internal/highlight"
)

// linesTogether is how many lines share a box. A browser lays out again only the box that grew.
const linesTogether = 40

// Code is source in a box, with each token in the class that the style sheet colours.
func Code(language, source string) template.HTML {
	var out codeWriter
	out.Grow(4 * len(source))
	out.WriteString(`<pre tabindex="0"><code><span class="lines">`)
	written, at := 0, 0
	for text, class := range highlight.Tokens(language, source) {
		if class != "" { // what has none is written in one piece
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
		if w.lines == linesTogether {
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
