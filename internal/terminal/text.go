package terminal

import (
	"strings"

	"github.com/rivo/uniseg"

	"perch/internal/plain"
)

// style is the parameters of a graphic rendition. The colours are of the terminal's own palette, so they suit its theme.
type style string

const (
	bold      style = ";1"
	faint     style = ";2"
	italic    style = ";3"
	underline style = ";4"
	struck    style = ";9"
	red       style = ";31"
	green     style = ";32"
	yellow    style = ";33"
	blue      style = ";34"
	magenta   style = ";35"
	cyan      style = ";36"
)

// span is text in one style.
type span struct {
	text  string
	style style
}

// harmless is text with nothing that moves the cursor but its line ends.
func harmless(text string) string { return strings.ReplaceAll(plain.Text(text), "\t", "    ") }

// paint is the one way from text to the screen.
func (s Screen) paint(line ...span) string {
	var out strings.Builder
	var current style
	for _, part := range line {
		if part.style != current && s.Colour {
			current = part.style
			out.WriteString("\x1b[0" + string(current) + "m")
		}
		out.WriteString(strings.ReplaceAll(harmless(part.text), "\n", " "))
	}
	if current != "" {
		out.WriteString("\x1b[0m")
	}
	return out.String()
}

func (s Screen) paintAll(lines [][]span) []string {
	painted := make([]string, len(lines))
	for i, line := range lines {
		painted[i] = s.paint(line...)
	}
	return painted
}

func widthOf(line []span) (width int) {
	for _, part := range line {
		width += uniseg.StringWidth(part.text)
	}
	return width
}

// wrap breaks text into lines at its spaces and line ends, and within a word of a script that
// has no spaces. A word that is longer than a line, such as a URL, stays whole unless split is set.
func wrap(text []span, width int, split bool) [][]span {
	w := wrapper{width: max(width, 1), lines: [][]span{nil}}
	for _, part := range text {
		for rest, state := harmless(part.text), -1; rest != ""; {
			var cluster string
			var size int
			cluster, rest, size, state = uniseg.FirstGraphemeClusterInString(rest, state)
			switch cluster {
			case "\n":
				w.endWord()
				w.lines = append(w.lines, nil)
				w.used = 0
				w.gap = nil
			case " ":
				w.endWord()
				w.gap = append(w.gap, span{" ", part.style})
			default:
				if size > 1 || split && w.wordSize+size > w.width {
					w.endWord()
				}
				w.word = append(w.word, span{cluster, part.style})
				w.wordSize = w.wordSize + size
			}
		}
	}
	w.endWord()
	return w.lines
}

type wrapper struct {
	width, used, wordSize int
	lines                 [][]span
	gap, word             []span
}

func (w *wrapper) endWord() {
	if len(w.word) == 0 {
		return
	}
	if w.used > 0 && w.used+len(w.gap)+w.wordSize > w.width {
		w.lines = append(w.lines, nil)
		w.used = 0
		w.gap = nil
	}
	last := &w.lines[len(w.lines)-1]
	for _, part := range append(w.gap, w.word...) {
		if end := len(*last) - 1; end >= 0 && (*last)[end].style == part.style {
			(*last)[end].text += part.text
		} else {
			*last = append(*last, part)
		}
	}
	w.used = w.used + len(w.gap) + w.wordSize
	w.gap = w.gap[:0]
	w.word = w.word[:0]
	w.wordSize = 0
}

// indent puts first before the first line, and rest before the others.
func indent(lines [][]span, first, rest span) [][]span {
	for i, line := range lines {
		lines[i] = append([]span{first}, line...)
		first = rest
	}
	return lines
}
