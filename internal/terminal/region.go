package terminal

import (
	"fmt"
	"io"
	"strings"

	"github.com/rivo/uniseg"
)

// region is the last lines of a screen, which can be drawn again. Between drawings the cursor is below them.
type region struct {
	Screen
	shown []string
}

// draw replaces the lines from the first that differs. Those that have scrolled away stay as they are.
func (r *region) draw(lines []string) {
	same := 0
	for same < min(len(lines), len(r.shown)) && lines[same] == r.shown[same] {
		same++
	}
	columns, rows := r.Size()
	from, up := len(r.shown), 0
	for ; from > same && up+rowsOf(r.shown[from-1], columns) < rows; from-- {
		up += rowsOf(r.shown[from-1], columns)
	}
	var out strings.Builder
	if up > 0 {
		fmt.Fprintf(&out, "\r\x1b[%dA\x1b[J", up)
	}
	for _, line := range lines[min(from, len(lines)):] {
		out.WriteString(line + "\r\n")
	}
	r.shown = lines
	if out.Len() > 0 {
		_, _ = io.WriteString(r.Out, out.String())
	}
}

// keep leaves the first n lines on the screen for good.
func (r *region) keep(n int) { r.shown = r.shown[n:] }

// rowsOf is how many rows a line takes, when the terminal folds it.
func rowsOf(line string, columns int) int {
	rows, used := 1, 0
	for state := -1; line != ""; {
		if line[0] == '\x1b' { // only styles, which end in m
			_, line, _ = strings.Cut(line, "m")
			state = -1 // which had looked ahead
			continue
		}
		var width int
		_, line, width, state = uniseg.FirstGraphemeClusterInString(line, state)
		if used+width > columns {
			rows, used = rows+1, 0
		}
		used += width
	}
	return rows
}
