package terminal

import (
	"fmt"
	"io"
	"strings"

	"perch/internal/plain"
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
	for ; from > same; from-- {
		height := len(hardWrap(plain.Text(r.shown[from-1]), columns))
		if up+height >= rows {
			break
		}
		up += height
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

// keep makes the first n lines final, so that they are never drawn again.
func (r *region) keep(n int) { r.shown = r.shown[n:] }
