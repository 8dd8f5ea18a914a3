package markup

import (
	"html/template"
	"strings"
)

// settleFrom is how long the unsettled end must be before it is worth dividing.
const settleFrom = 2 << 10

// Growing renders a text that only gets longer, without reading its settled
// beginning again. Only a link's reference can tell that from [Markdown] of the whole.
type Growing struct {
	settled, tried int // places in the text
	html           template.HTML
	begun          bool
}

// Render takes the whole text so far.
func (g *Growing) Render(text string) template.HTML {
	end := Markdown(text[g.settled:])
	whole := g.html + end
	// A blank line before a complete one divides the text, if the parts render as the whole does.
	complete := max(strings.LastIndexByte(text, '\n'), 0)
	cut := strings.LastIndex(text[:complete], "\n\n") + 2
	if g.begun && cut > g.tried && cut-g.settled > settleFrom && !strings.ContainsRune(" \t\r\n", rune(text[cut])) {
		g.tried = cut
		if first := Markdown(text[g.settled:cut]); first+Markdown(text[cut:]) == end {
			g.settled, g.html = cut, g.html+first
		}
	}
	g.begun = true // a stored text is rendered once, and need not be divided
	return whole
}
