package prompted

import (
	"strings"

	"perch/internal/llm"
)

// holdFilter passes an answer on up to a marker, and holds back the rest, which may turn out to be calls.
type holdFilter struct {
	emit func(llm.Event)
	// anywhere are markers that count outside a quotation, and atStart those that count only before any other text.
	anywhere, atStart []string

	shown strings.Builder
	// held may be the start of a marker. markup is all from the marker on.
	held   string
	markup strings.Builder
}

func (f *holdFilter) write(text string) {
	f.held += text
	if !f.found() && f.shown.Len() == 0 && len(f.atStart) > 0 {
		at, isMarker := findMarker(strings.TrimSpace(f.held), f.atStart...)
		if at == 0 && !isMarker {
			return
		}
		if at == 0 {
			f.markup.WriteString(f.held)
			f.held = ""
		}
	}
	for !f.found() {
		at, isMarker := findMarker(f.held, f.anywhere...)
		f.show(at)
		if !isMarker {
			return
		}
		if !inQuotation(f.shown.String()) {
			break
		}
		f.show(1)
	}
	f.markup.WriteString(f.held)
	f.held = ""
}

func (f *holdFilter) show(n int) {
	if n > 0 {
		f.shown.WriteString(f.held[:n])
		f.emit(llm.Event{Text: f.held[:n]})
		f.held = f.held[n:]
	}
}

// found reports whether a marker has come.
func (f *holdFilter) found() bool { return f.markup.Len() > 0 }

// rest is what has not been passed on.
func (f *holdFilter) rest() string { return f.markup.String() + f.held }

// end passes on the part of the rest that was text after all, and returns the whole text.
func (f *holdFilter) end(text string) string {
	f.held = text
	f.show(len(text))
	return f.shown.String()
}

// findMarker returns where the first of markers begins, or where text ends in what may become one.
func findMarker(text string, markers ...string) (at int, found bool) {
	for at := range len(text) {
		for _, marker := range markers {
			if found := strings.HasPrefix(text[at:], marker); found || strings.HasPrefix(marker, text[at:]) {
				return at, found
			}
		}
	}
	return len(text), false
}

// inQuotation reports whether what follows before is in a code fence, a code span or a quotation.
func inQuotation(before string) bool {
	line := before[strings.LastIndex(before, "\n")+1:]
	open := func(text, mark string) bool { return strings.Count(text, mark)%2 == 1 }
	return open(before, "```") || open(before, "~~~") || open(line, "`") || open(line, `"`) ||
		strings.Count(line, "“") > strings.Count(line, "”") || strings.HasSuffix(line, "'") || strings.HasPrefix(strings.TrimSpace(line), ">")
}
