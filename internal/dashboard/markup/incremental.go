package markup

import (
	"html/template"
	"strings"
)

// minChunk is the fewest bytes that are worth adding to the cached beginning.
const minChunk = 2 << 10

// Incremental renders a text that only gets longer, and caches the HTML of its beginning.
// The result equals [Markdown] of the whole, unless a link's reference is defined in another chunk.
type Incremental struct {
	// cached is the length of the text that html stands for, and tried the last cut that was tested.
	cached, tried int
	html          template.HTML
	begun         bool
}

// Render takes the whole text so far.
func (g *Incremental) Render(text string) template.HTML {
	end := Markdown(text[g.cached:])
	whole := g.html + end
	// The text is cut at the last blank line that a complete line follows, if the two parts render as the whole does.
	complete := max(strings.LastIndexByte(text, '\n'), 0)
	cut := strings.LastIndex(text[:complete], "\n\n") + 2
	if g.begun && cut > g.tried && cut-g.cached > minChunk && !strings.ContainsRune(" \t\r\n", rune(text[cut])) {
		g.tried = cut
		if first := Markdown(text[g.cached:cut]); first+Markdown(text[cut:]) == end {
			g.cached, g.html = cut, g.html+first
		}
	}
	g.begun = true // A stored text is rendered only once, so the first call caches nothing.
	return whole
}
