package session

import (
	"context"
	"slices"

	"perch/internal/repl/output"
)

// Report is what a cell's author has not been told yet.
type Report struct {
	// View has only the new output.
	View
	NewPictures []output.Picture
}

// Leave ends the wait of the call that sent a cell, and reports on that.
func (s *Session) Leave(c *Cell) Report {
	s.mu.Lock()
	defer s.mu.Unlock()
	c.awaited = false
	return c.report()
}

// Abandon is [Session.Leave] for a call that can no longer be answered. The output waits for a later one.
func (s *Session) Abandon(c *Cell) {
	s.mu.Lock()
	defer s.mu.Unlock()
	c.awaited = false
}

// Report takes nothing away from a call that still awaits the cell.
func (s *Session) Report(c *Cell) Report {
	s.mu.Lock()
	defer s.mu.Unlock()
	if c.awaited {
		return Report{View: c.view()}
	}
	return c.report()
}

func (c *Cell) report() Report {
	r := Report{View: c.outline(), NewPictures: c.pictures[c.picturesRead:]}
	r.Output = c.unread.Take()
	c.picturesRead = len(c.pictures)
	c.reported = c.state.Final()
	return r
}

// LastLine is the latest of a cell's output, and empty while it waits.
func (s *Session) LastLine(c *Cell) (line string, state State) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return c.whole.LastLine(), c.state
}

// Unreported returns an assistant's cells of whose end it has not heard. One
// that was left running also belongs to a later client of the same name.
func (s *Session) Unreported(author Author) (cells []*Cell) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, c := range s.cells {
		own := !c.author.Person && c.author.Name == author.Name && (c.author.Client == author.Client || !c.awaited)
		if own && !c.reported && (!c.awaited || !c.state.Final()) {
			cells = append(cells, c)
		}
	}
	return cells
}

// Status is what the session is doing.
type Status struct {
	// Running has no output. It is nil while the session is idle.
	Running *View
	Queued  int
	// Persons are the person's latest cells, oldest first.
	Persons []View
}

// Status has at most this many of the person's cells.
func (s *Session) Status(persons int) (status Status) {
	s.mu.Lock()
	defer s.mu.Unlock()
	status.Queued = len(s.queue)
	if s.running != nil {
		status.Running = new(s.running.outline())
	}
	for _, c := range slices.Backward(s.cells) {
		if c.author.Person && c.count != 0 && len(status.Persons) < persons {
			status.Persons = slices.Insert(status.Persons, 0, c.view())
		}
	}
	return status
}

// AwaitIdle returns when no cell runs or waits, or when ctx ends.
func (s *Session) AwaitIdle(ctx context.Context) {
	_ = s.mu.Await(ctx, func() bool { return s.running == nil && len(s.queue) == 0 })
}
