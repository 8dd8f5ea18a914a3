package server

import (
	"context"
	"fmt"
	"strings"

	"perch/internal/mcp/wire"
	"perch/internal/plain"
	"perch/internal/repl/session"
)

// check_python's overview stays within a few thousand bytes, beside a cell's output.
const (
	personsCells  = 5
	mostVariables = 60
	overviewSize  = 3 << 10
)

func (s *Server) check(x *exchange, arguments wire.Object) answer {
	x.taken()
	python, err := s.Session.Python(x.wanted)
	if err != nil {
		return failure(err)
	}
	ctx, stop := patience(x, arguments, 0)
	defer stop()
	cells := s.Session.Unreported(x.author)
	if len(cells) == 0 {
		s.Session.AwaitIdle(ctx)
	}
	for _, cell := range cells {
		s.awaitCell(ctx, x, cell)
	}
	status := s.Session.Status(personsCells)
	overview := s.describeVariables(x.wanted) + describePersons(status.Persons)
	if x.wanted.Err() != nil { // the reports wait for a call that is still wanted
		return failure(context.Canceled)
	}
	a := s.reportOn(cells, false)
	if len(a.text) > 40<<10 {
		overview = strings.ToValidUTF8(overview[:min(len(overview), overviewSize)], "") + "\n"
	}
	if a.text != "" {
		a.text += "\n\n"
	}
	a.text = fmt.Sprintf("%s\n\n%s%s\nPython %s, IPython %s; sys.executable is %s",
		describeStatus(status), a.text, overview, python.Version, python.IPython, python.Executable)
	return a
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

func (s *Server) describeVariables(ctx context.Context) string {
	variables, err := s.Session.Variables(ctx)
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

func describePersons(cells []session.View) string {
	if len(cells) == 0 {
		return ""
	}
	var text strings.Builder
	text.WriteString("\nThe person's latest cells:\n")
	for _, c := range cells {
		fmt.Fprintf(&text, "In [%d]: %s\n", c.Count, ends(c.Code))
		if out := ends(c.Output); out != "" {
			text.WriteString(out + "\n")
		}
	}
	return text.String()
}

// ends keeps those of a text.
func ends(text string) string {
	const each = 400
	text = strings.TrimSpace(plain.Text(text))
	if len(text) <= 2*each {
		return text
	}
	return strings.ToValidUTF8(text[:each]+" […] "+text[len(text)-each:], "")
}
