package terminal

import (
	"strings"
	"unicode"

	"github.com/rivo/uniseg"

	"perch/internal/plain"
)

// draft is a message that is being written: the text before the cursor, and after it.
type draft struct{ before, after string }

func (d *draft) String() string { return d.before + d.after }

func (d *draft) insert(text string) { d.before += plain.Text(strings.ToValidUTF8(text, "\uFFFD")) }

// move moves the cursor by n bytes.
func (d *draft) move(n int) {
	text, at := d.String(), len(d.before)+n
	d.before, d.after = text[:at], text[at:]
}

// cut removes and returns the n bytes after the cursor, or before it if n is below zero.
func (d *draft) cut(n int) (removed string) {
	if n < 0 {
		d.move(n)
		n = -n
	}
	removed, d.after = d.after[:n], d.after[n:]
	return removed
}

// The methods below return a distance from the cursor in bytes, which is negative for a place before it.

func (d *draft) toLineStart() int { return strings.LastIndexByte(d.before, '\n') + 1 - len(d.before) }

func (d *draft) toLineEnd() int {
	line, _, _ := strings.Cut(d.after, "\n")
	return len(line)
}

func (d *draft) toNextCharacter() int {
	cluster, _, _, _ := uniseg.FirstGraphemeClusterInString(d.after, -1)
	return len(cluster)
}

func (d *draft) toLastCharacter() int {
	var cluster string
	for rest := d.before[max(0, len(d.before)+d.toLineStart()-1):]; rest != ""; {
		cluster, rest, _, _ = uniseg.FirstGraphemeClusterInString(rest, -1)
	}
	return -len(cluster)
}

func isInWord(r rune) bool { return !unicode.IsSpace(r) }

func (d *draft) toWordStart() int {
	return len(strings.TrimRightFunc(strings.TrimRightFunc(d.before, unicode.IsSpace), isInWord)) - len(d.before)
}

func (d *draft) toWordEnd() int {
	return len(d.after) - len(strings.TrimLeftFunc(strings.TrimLeftFunc(d.after, unicode.IsSpace), isInWord))
}

// changeLine goes to the line above or below, in the same column, and reports whether there is one.
func (d *draft) changeLine(up bool) bool {
	column := uniseg.GraphemeClusterCount(d.before[len(d.before)+d.toLineStart():])
	switch {
	case up && strings.Contains(d.before, "\n"):
		d.move(d.toLineStart() - 1)
		d.move(d.toLineStart())
	case !up && strings.Contains(d.after, "\n"):
		d.move(d.toLineEnd() + 1)
	default:
		return false
	}
	for ; column > 0 && d.toLineEnd() > 0; column-- {
		d.move(d.toNextCharacter())
	}
	return true
}

// layOut breaks the text into rows of at most width columns, and finds the cursor in them.
func (d *draft) layOut(width int) (rows []string, cursorRow, cursorColumn int) {
	head := hardWrap(sanitize(d.before), width)
	cursorRow = len(head) - 1
	return hardWrap(sanitize(d.String()), width), cursorRow, uniseg.StringWidth(head[cursorRow])
}
