package server

import (
	"context"
	"fmt"
	"strings"

	"perch/internal/mcp/wire"
	"perch/internal/plain"
	"perch/internal/repl/session"
)

// These limits keep check_python's overview to a few thousand bytes, which leaves room for a cell's output.
const (
	personsCells  = 5
	mostVariables = 60
	overviewSize  = 3 << 10
)

func (c call) check(ctx context.Context) (wire.Object, error) {
	c.Accept()
	python, err := c.session.Python(ctx)
	if err != nil {
		return nil, err
	}
	waiting, stop := c.withWait(ctx, 0)
	defer stop()
	cells := c.session.Unreported(c.author)
	if len(cells) == 0 {
		c.session.AwaitIdle(waiting)
	}
	for _, cell := range cells {
		c.await(waiting, cell)
	}
	status := c.session.Status(personsCells)
	overview := describeVariables(c.session.Variables(ctx)) + describePersonsCells(status.Persons)
	if ctx.Err() != nil { // Output is reported only once, so it is kept for a call that is not cancelled.
		return nil, context.Canceled
	}
	text, pictures := c.reportOn(cells, false)
	if len(text) > 40<<10 {
		overview = strings.ToValidUTF8(overview[:min(len(overview), overviewSize)], "") + "\n"
	}
	if text != "" {
		text += "\n\n"
	}
	text = fmt.Sprintf("%s\n\n%s%s\nPython %s, IPython %s; sys.executable is %s",
		describeStatus(status), text, overview, python.Version, python.IPython, python.Executable)
	return result(text, false, pictures), nil
}

func describeStatus(status session.Status) string {
	text := "The session is idle."
	if c := status.Running; c != nil {
		text = fmt.Sprintf("The session is busy: %s, by the %s, has run for %s.", title(*c), c.Author, seconds(c.Took))
	} else if status.Queued > 0 {
		text = "The session is busy."
	}
	if status.Queued > 0 {
		text += fmt.Sprintf(" Cells that wait: %d.", status.Queued)
	}
	return text
}

func describeVariables(variables []session.Variable, err error) string {
	switch {
	case err != nil:
		return "Variables: " + err.Error() + "\n"
	case len(variables) == 0:
		return "Variables: none\n"
	}
	var text strings.Builder
	if len(variables) > mostVariables {
		variables = variables[len(variables)-mostVariables:]
		text.WriteString("The latest variables (%whos lists all):\n")
	} else {
		text.WriteString("Variables:\n")
	}
	for _, v := range variables {
		fmt.Fprintf(&text, "  %s\n", plain.Excerpt(fmt.Sprintf("%s (%s) %s", v.Name, v.Type, v.Value), 140))
	}
	return text.String()
}

func describePersonsCells(cells []session.View) string {
	if len(cells) == 0 {
		return ""
	}
	var text strings.Builder
	text.WriteString("\nThe person's latest cells:\n")
	for _, c := range cells {
		fmt.Fprintf(&text, "In [%d]: %s\n", c.Count, cutMiddle(c.Code))
		if out := cutMiddle(c.Output); out != "" {
			text.WriteString(out + "\n")
		}
	}
	return text.String()
}

// cutMiddle shortens a long text to its beginning and its end.
func cutMiddle(text string) string {
	const each = 400
	text = strings.TrimSpace(plain.Text(text))
	if len(text) <= 2*each {
		return text
	}
	return strings.ToValidUTF8(text[:each]+" […] "+text[len(text)-each:], "")
}
