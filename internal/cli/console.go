package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"text/tabwriter"

	"golang.org/x/term"

	"perch/internal/plain"
)

// console prints results to stdout and all else to stderr. What it is given
// may come from a model, a server or a file, so none of it can act on the terminal.
type console struct {
	keyboard keyboard
	// interactive says that there is a person to ask, and redraws that stderr is their terminal.
	interactive, redraws bool

	mu       sync.Mutex
	barShown bool
}

func newConsole() *console {
	redraws := isTerminal(os.Stderr) && os.Getenv("TERM") != "dumb"
	return &console{interactive: isTerminal(os.Stdin) && isTerminal(os.Stderr), redraws: redraws}
}

func isTerminal(file *os.File) bool { return term.IsTerminal(int(file.Fd())) }

// print writes a line of the result.
func (c *console) print(format string, args ...any) {
	_, _ = fmt.Fprintln(os.Stdout, plain.Text(fmt.Sprintf(format, args...)))
}

// table writes rows of the result in columns. A row whose last cell is empty is left out.
func (c *console) table(rows ...[]string) {
	columns := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		if row[len(row)-1] == "" {
			continue
		}
		for i, cell := range row {
			row[i] = plain.Line(cell)
		}
		_, _ = fmt.Fprintln(columns, strings.Join(row, "\t"))
	}
	_ = columns.Flush()
}

func (c *console) printJSON(v any) error {
	encoder := json.NewEncoder(os.Stdout)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(v)
}

// warn writes a line that is not the result.
func (c *console) warn(format string, args ...any) {
	c.clearBar()
	_, _ = fmt.Fprintln(os.Stderr, plain.Text(fmt.Sprintf(format, args...)))
}

// aside writes text that is beside the point, faintly where that is possible.
func (c *console) aside(text string) {
	text = plain.Text(text)
	if c.redraws && os.Getenv("NO_COLOR") == "" {
		text = "\x1b[2m" + text + "\x1b[0m"
	}
	_, _ = io.WriteString(os.Stderr, text)
}

// drawBar replaces the last line of stderr with the one that draw makes for its width.
func (c *console) drawBar(draw func(width int) string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	width, _, err := term.GetSize(int(os.Stderr.Fd()))
	if err != nil || width == 0 {
		width = 80
	}
	_, _ = io.WriteString(os.Stderr, "\r"+draw(width-1)+"\x1b[K")
	c.barShown = true
}

// clearBar leaves a bar as it stands, and moves below it.
func (c *console) clearBar() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.barShown {
		_, _ = io.WriteString(os.Stderr, "\n")
		c.barShown = false
	}
}

// ask prints a question, and returns the person's line. It gives up when ctx ends.
func (c *console) ask(ctx context.Context, question string) (string, error) {
	c.clearBar()
	_, _ = io.WriteString(os.Stderr, plain.Text(question)+" ")
	line, err := c.keyboard.line(ctx)
	if err != nil {
		_, _ = io.WriteString(os.Stderr, "\n")
	}
	return strings.TrimSpace(line), err
}

// confirm asks until it gets a yes or a no. An empty line is byDefault; the end of the input is no.
func (c *console) confirm(ctx context.Context, question string, byDefault bool) (bool, error) {
	hint := " [y/N]"
	if byDefault {
		hint = " [Y/n]"
	}
	for {
		answer, err := c.ask(ctx, question+hint)
		if err != nil {
			return false, ctx.Err()
		}
		switch strings.ToLower(answer) {
		case "":
			return byDefault, nil
		case "y", "yes":
			return true, nil
		case "n", "no":
			return false, nil
		}
	}
}
