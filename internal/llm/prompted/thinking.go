package prompted

import (
	"strings"

	"perch/internal/llm"
)

const thinkOpen, thinkClose = "<think>", "</think>"

// thinkingStage is how far a [thinkingFilter] has come in a reply.
type thinkingStage int

const (
	// atStart means that the reply may still open with a tag.
	atStart thinkingStage = iota
	inThoughts
	// untagged text is passed on as the answer, though a closing tag may yet show that it was thought.
	untagged
	afterThoughts
	inAnswer
)

// thinkingFilter tells a reply's thoughts from its answer. Some chat templates write the
// opening tag themselves, so that the reply holds only the closing one.
type thinkingFilter struct {
	emit func(llm.Event)
	// presume takes a reply for thoughts from its first word. onlyTagged takes none for thoughts that lack the opening tag.
	presume, onlyTagged bool

	stage thinkingStage
	held  string
	// passed is what was passed on as text, or presumed to be thoughts.
	passed strings.Builder
	// closedAlone says that a closing tag has come without an opening one.
	closedAlone bool
}

func (f *thinkingFilter) write(text string) {
	f.held += text
	if f.stage == atStart {
		f.begin()
	}
	if f.stage == untagged {
		f.passUntagged()
	}
	if f.stage == inThoughts {
		f.passThoughts()
	}
	if f.stage == afterThoughts {
		if f.held = strings.TrimLeft(f.held, "\n"); f.held != "" {
			f.stage = inAnswer
		}
	}
	if f.stage == inAnswer && f.held != "" {
		f.emit(llm.Event{Text: f.take(len(f.held))})
	}
}

func (f *thinkingFilter) take(n int) (piece string) {
	piece, f.held = f.held[:n], f.held[n:]
	return piece
}

func (f *thinkingFilter) begin() {
	start := strings.TrimLeft(f.held, " \n")
	switch thought, opens := strings.CutPrefix(start, thinkOpen); {
	case opens:
		f.held, f.stage, f.presume = thought, inThoughts, false
	case strings.HasPrefix(thinkOpen, start):
	case f.onlyTagged:
		f.stage = inAnswer
	case f.presume:
		f.stage = inThoughts
	default:
		f.stage = untagged
	}
}

func (f *thinkingFilter) passThoughts() {
	at, closed := findMarker(f.held, thinkClose)
	if thought := f.take(at); thought != "" {
		f.passed.WriteString(thought)
		f.emit(llm.Event{Reasoning: thought})
	}
	if closed {
		f.take(len(thinkClose))
		f.stage, f.closedAlone = afterThoughts, f.presume
	}
}

func (f *thinkingFilter) passUntagged() {
	at, closed := findMarker(f.held, thinkClose)
	if closed && endsThoughts(f.passed.String()+f.held[:at]) {
		if f.passed.Len() > 0 {
			f.emit(llm.Event{Retract: true})
		}
		f.held, f.stage, f.presume = f.passed.String()+f.held, inThoughts, true
	} else if closed {
		f.stage = inAnswer
	} else if text := f.take(at); text != "" {
		f.passed.WriteString(text)
		f.emit(llm.Event{Text: text})
	}
}

// endsThoughts reports whether a closing tag after before is markup, and not something that the answer speaks of.
func endsThoughts(before string) bool {
	return !strings.HasSuffix(before, " ") && !strings.Contains(before, thinkOpen) && !inQuotation(before)
}

// end passes on what is held. If a whole reply was presumed to be thoughts, it was the answer after all.
func (f *thinkingFilter) end(whole bool) {
	if f.stage == inThoughts && f.presume && whole {
		f.held = f.passed.String() + f.held
	}
	if f.held != "" {
		f.emit(llm.Event{Text: f.held})
	}
}
