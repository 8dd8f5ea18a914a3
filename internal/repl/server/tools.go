package server

import (
	"context"
	_ "embed"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/tidwall/gjson"

	"perch/internal/mcp/wire"
	"perch/internal/plain"
	"perch/internal/repl/output"
	"perch/internal/repl/session"
)

// No tool has an outputSchema: with structured results, some clients show a picture to the model as base64 text.
//
//go:embed tools.json
var toolsJSON []byte

var toolDefinitions = sync.OnceValue(func() json.RawMessage { return wire.Compact(toolsJSON) })

// schemas are the tools' input schemas, by name.
var schemas = sync.OnceValue(func() map[string]wire.Object {
	byName := map[string]wire.Object{}
	for _, tool := range wire.View(toolDefinitions()).Array() {
		byName[tool.Get("name").Str] = wire.ObjectOf(wire.Raw(tool.Get("inputSchema")))
	}
	return byName
})

// answer is a tool's result.
type answer struct {
	text     string
	pictures []output.Picture
	failed   bool
}

func failure(err error) answer { return answer{text: err.Error(), failed: true} }

func (s *Server) callTool(x *exchange) (wire.Object, error) {
	name := x.params.Text("name")
	schema, known := schemas()[name]
	if !known {
		return nil, wire.Errorf(wire.CodeInvalidParams, "the Python session has no tool %q; execute_python runs code", plain.Excerpt(name, 80))
	}
	var a answer
	arguments := x.params.Inner("arguments")
	switch err := checkArguments(x.params.Get("arguments"), schema); {
	case err != nil:
		a = failure(fmt.Errorf("bad arguments for %s: %w", name, err))
	case name == "read_docs":
		a = s.readDocs(x, arguments.Text("uri"))
	case s.Session == nil:
		a = failure(s.absence)
	case name == "execute_python":
		a = s.execute(x, arguments)
	case name == "check_python":
		a = s.check(x, arguments)
	default:
		a = s.interrupt(x)
	}
	content := []json.RawMessage{wire.Object{}.With("type", "text").With("text", a.text).JSON()}
	for _, picture := range a.pictures {
		data := base64.StdEncoding.EncodeToString(picture.Data)
		content = append(content, wire.Object{}.With("type", "image").With("mimeType", picture.MediaType).With("data", data).JSON())
	}
	return wire.Object{}.With("content", wire.Array(content)).With("isError", a.failed), nil
}

// checkArguments knows as much of JSON Schema as tools.json uses.
func checkArguments(arguments json.RawMessage, schema wire.Object) error {
	properties := schema.Inner("properties")
	given := wire.View(arguments)
	if given.Type != gjson.Null && !given.IsObject() {
		return fmt.Errorf("they must be an object, and not %s", plain.Excerpt(given.Raw, 40))
	}
	for _, name := range wire.View(schema.Get("required")).Array() {
		if given.Get(name.Str).Type == gjson.Null {
			return fmt.Errorf("%q is missing", name.Str)
		}
	}
	for name, value := range given.ForEach {
		switch kind := properties.Inner(name.Str).Text("type"); {
		case value.Type == gjson.Null:
		case kind == "":
			return fmt.Errorf("there is no argument %q", plain.Excerpt(name.Str, 40))
		case kind == "string" && value.Type != gjson.String:
			return fmt.Errorf("%q must be a string", name.Str)
		case kind == "number" && (value.Type != gjson.Number || value.Num < 0):
			return fmt.Errorf("%q must be a number, 0 or more", name.Str)
		}
	}
	return nil
}

// patience ends when the request is cancelled, or after its wait_seconds.
func patience(x *exchange, arguments wire.Object, fallback time.Duration) (context.Context, context.CancelFunc) {
	if seconds := wire.View(arguments.Get("wait_seconds")); seconds.Type == gjson.Number {
		fallback = time.Duration(min(seconds.Num, forever.Seconds()) * float64(time.Second))
	}
	return context.WithTimeout(x.wanted, fallback)
}

const (
	forever = 365 * 24 * time.Hour
	// grace is how long an interrupted cell has to finish in its own way, before it is reported as still running.
	grace = 2 * time.Second
)

func (s *Server) execute(x *exchange, arguments wire.Object) answer {
	cell, err := s.Session.Submit(arguments.Text("code"), x.author)
	if err != nil {
		return failure(err)
	}
	ctx, stop := patience(x, arguments, forever)
	defer stop()
	go func() {
		select {
		case <-cell.Interrupted():
			stop()
		case <-ctx.Done():
		}
	}()
	s.awaitCell(ctx, x, cell)
	if x.wanted.Err() != nil {
		s.Session.Interrupt(cell)
	}
	interrupted := cell.WasInterrupted()
	if interrupted {
		ctx, stop := context.WithTimeout(x.connected, grace)
		defer stop()
		s.awaitCell(ctx, x, cell)
	}
	if x.connected.Err() != nil {
		s.Session.Abandon(cell)
		return failure(context.Canceled)
	}
	report := s.Session.Leave(cell)
	return answer{describe(report, interrupted), report.NewPictures, report.State.Final() && report.State != session.Done}
}

func (s *Server) awaitCell(ctx context.Context, x *exchange, cell *session.Cell) {
	x.await(ctx, cell.Done(), func() string {
		switch line, state := s.Session.LastLine(cell); {
		case state == session.Queued:
			return "waiting for its turn"
		case line == "":
			return "running"
		default:
			return line
		}
	})
}

// describe is a cell's new output, and what became of the cell unless it simply ended.
func describe(report session.Report, interrupted bool) string {
	const next = "check_python gives its further output, and interrupt_python stops it"
	note := ""
	switch text := strings.TrimRight(report.Output, "\n"); {
	case report.State == session.Queued:
		note = "The cell has not begun, since the session is busy; " + next
	case report.State == session.Cancelled:
		note = "The cell was cancelled before it began, and did not run"
	case report.State == session.Running && interrupted:
		note = "The cell was interrupted, but it is still running; " + next
	case report.State == session.Running:
		note = fmt.Sprintf("The cell is still running, after %s; %s", seconds(report.Took), next)
	case report.State == session.Interrupted && !strings.Contains(text, "KeyboardInterrupt"):
		note = "The cell ended with a KeyboardInterrupt"
	case text == "" && len(report.NewPictures) == 0:
		return "(no output)"
	case text == "":
		return "(no text)"
	default:
		return text
	}
	return strings.TrimLeft(strings.TrimRight(report.Output, "\n")+"\n["+note+"]", "\n")
}

func seconds(d time.Duration) string { return fmt.Sprintf("%.1f s", d.Seconds()) }

func (s *Server) interrupt(x *exchange) answer {
	x.taken()
	cells := slices.DeleteFunc(s.Session.Unreported(x.author), func(cell *session.Cell) bool {
		_, state := s.Session.LastLine(cell)
		return state.Final()
	})
	if len(cells) == 0 {
		if running := s.Session.Status(0).Running; running != nil {
			return answer{text: fmt.Sprintf("Nothing was interrupted: the cell that is running is not yours, but that of the %s.", running.Author)}
		}
		return answer{text: "Nothing was interrupted: no cell is running."}
	}
	for _, cell := range slices.Backward(cells) { // or the next would begin
		s.Session.Interrupt(cell)
	}
	ctx, stop := context.WithTimeout(x.wanted, grace)
	defer stop()
	s.awaitCell(ctx, x, cells[0])
	return s.reportOn(cells, true)
}

// reportOn fits the reports on several cells into one answer.
func (s *Server) reportOn(cells []*session.Cell, interrupted bool) (a answer) {
	var parts []string
	for _, cell := range cells {
		report := s.Session.Report(cell)
		parts = append(parts, fmt.Sprintf("Your cell %s: %s\n%s", title(report.View), report.State, describe(report, interrupted)))
		a.pictures = append(a.pictures, report.NewPictures...)
	}
	a.text = strings.Join(parts, "\n\n")
	if len(parts) > 1 {
		a.text = output.Clipped(a.text)
	}
	return a
}

func title(cell session.View) string {
	code := "`" + plain.Excerpt(cell.Code, 60) + "`"
	if cell.Count == 0 {
		return code
	}
	return fmt.Sprintf("In [%d] %s", cell.Count, code)
}
