package agent

import "perch/internal/llm"

// A turn keeps all its events, and one is far larger than its token. So past
// singlePieces, the pieces of a reply are joined into ones of joinedSize bytes.
const singlePieces, joinedSize = 20_000, 256

// pieceJoiner passes a reply's events on in their order, and keeps their number down.
type pieceJoiner struct {
	show  func(llm.Event)
	count int
	held  llm.Event
}

func (j *pieceJoiner) add(event llm.Event) {
	j.count++
	switch {
	case j.count <= singlePieces || event.Text == "" && event.Reasoning == "":
		j.flush()
		j.show(event)
		return
	case (event.Text == "") != (j.held.Text == ""):
		j.flush()
	}
	j.held.Text += event.Text
	j.held.Reasoning += event.Reasoning
	if len(j.held.Text)+len(j.held.Reasoning) >= joinedSize {
		j.flush()
	}
}

func (j *pieceJoiner) flush() {
	if j.held != (llm.Event{}) {
		j.show(j.held)
		j.held = llm.Event{}
	}
}
