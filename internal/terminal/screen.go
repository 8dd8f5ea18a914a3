// Package terminal is a conversation's side of a terminal: a line editor, and
// Markdown that is rendered as it streams. No text that it is given can act on the terminal.
package terminal

import (
	"io"
	"os"

	"golang.org/x/term"
)

// Screen is where lines are drawn.
type Screen struct {
	Out io.Writer
	// Size is asked before each drawing.
	Size   func() (columns, rows int)
	Colour bool
}

// NewScreen returns the screen of a file that is a terminal.
func NewScreen(file *os.File) Screen {
	allowEscapes(file)
	return Screen{Out: file, Colour: os.Getenv("NO_COLOR") == "", Size: func() (int, int) {
		if columns, rows, err := term.GetSize(int(file.Fd())); err == nil && columns > 0 && rows > 0 {
			return columns, rows
		}
		return 80, 24
	}}
}
