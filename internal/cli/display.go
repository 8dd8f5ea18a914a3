package cli

import (
	"io"
	"os"
	"strings"

	"perch/internal/plain"
	"perch/internal/terminal"
)

// display shows a turn.
type display interface {
	Answer(text string)
	Reasoning(text string)
	Remark(line string)
	// Wait says that nothing comes for now, and why if there is a word on that.
	Wait(status string)
	// Pause ends the line, so that others can write.
	Pause()
}

// newDisplay renders Markdown where all goes to a terminal.
func (a *app) newDisplay() display {
	if a.redraws && isTerminal(os.Stdout) && !a.json {
		return terminal.NewLive(terminal.NewScreen(os.Stdout), os.Stdin)
	}
	return &plainDisplay{app: a}
}

// plainDisplay writes the answer on stdout as it is, and all else on stderr.
type plainDisplay struct {
	*app
	// open is the stream whose last line has no end yet, if any.
	open *os.File
}

func (d *plainDisplay) Answer(text string) {
	if d.begin(os.Stdout, text) {
		_, _ = io.WriteString(os.Stdout, plain.Text(text))
	}
}

func (d *plainDisplay) Reasoning(text string) {
	if d.redraws && d.begin(os.Stderr, text) {
		d.aside(text)
	}
}

// begin makes way for text, and reports whether it is to be written.
func (d *plainDisplay) begin(to *os.File, text string) bool {
	if d.json {
		return false
	}
	if d.open != to {
		d.Pause()
	}
	d.open = to
	if strings.HasSuffix(text, "\n") {
		d.open = nil
	}
	return true
}

func (d *plainDisplay) Remark(line string) {
	d.Pause()
	d.aside(line + "\n")
}

func (d *plainDisplay) Wait(status string) {
	if d.redraws && status != "" {
		d.drawBar(func(width int) string { return "  " + plain.Excerpt(status, max(width-2, 1)) })
	}
}

func (d *plainDisplay) Pause() {
	d.clearBar()
	if d.open != nil {
		_, _ = io.WriteString(d.open, "\n")
		d.open = nil
	}
}
