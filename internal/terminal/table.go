package terminal

import (
	"slices"
	"strings"

	extended "github.com/yuin/goldmark/extension/ast"
)

// table narrows its widest columns until it fits, and wraps their cells.
func (d document) table(table *extended.Table, width int) (lines [][]span) {
	widths := slices.Repeat([]int{1}, len(table.Alignments))
	var rows [][][]span
	for row := table.FirstChild(); row != nil; row = row.NextSibling() {
		var base style
		if len(rows) == 0 {
			base = bold
		}
		cells := make([][]span, len(widths))
		for i, cell := 0, row.FirstChild(); cell != nil && i < len(cells); i, cell = i+1, cell.NextSibling() {
			cells[i] = d.inline(cell, base)
			widths[i] = min(max(widths[i], widthOf(cells[i])), max(width, 1))
		}
		rows = append(rows, cells)
	}
	excess := 3*(len(widths)-1) - width
	for _, own := range widths {
		excess += own
	}
	for ; excess > 0 && slices.Max(widths) > 2; excess-- {
		widths[slices.Index(widths, slices.Max(widths))]--
	}
	for i, cells := range rows {
		lines = append(lines, tableRow(cells, widths, table.Alignments)...)
		if i == 0 {
			var rules []string
			for _, own := range widths {
				rules = append(rules, strings.Repeat("─", own))
			}
			lines = append(lines, []span{{strings.Join(rules, "─┼─"), faint}})
		}
	}
	return lines
}

func tableRow(cells [][]span, widths []int, alignments []extended.Alignment) [][]span {
	wrapped, height := make([][][]span, len(cells)), 0
	for i, cell := range cells {
		wrapped[i] = wrap(cell, widths[i], true)
		height = max(height, len(wrapped[i]))
	}
	lines := make([][]span, height)
	for y := range lines {
		for i, cell := range wrapped {
			var part []span
			if y < len(cell) {
				part = cell[y]
			}
			spare := max(0, widths[i]-widthOf(part))
			before := 0
			switch alignments[i] {
			case extended.AlignRight:
				before = spare
			case extended.AlignCenter:
				before = spare / 2
			}
			lines[y] = slices.Concat(lines[y], []span{{text: strings.Repeat(" ", before)}}, part)
			if i < len(cells)-1 {
				lines[y] = append(lines[y], span{text: strings.Repeat(" ", spare-before)}, span{" │ ", faint})
			}
		}
	}
	return lines
}
