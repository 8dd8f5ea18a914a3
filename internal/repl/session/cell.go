package session

import (
	"time"

	"perch/internal/repl/output"
)

// Author is who sent a cell.
type Author struct {
	Person bool `json:"person,omitempty"`
	// Name is what an assistant's client calls itself, or where the person was.
	Name string `json:"name,omitempty"`
	// Client tells clients of one name apart, as far as that is possible.
	Client string `json:"-"`
	// Ticket ties the calls that the cell makes to the turn that it came from.
	Ticket string `json:"ticket,omitempty"`
}

func (a Author) String() string {
	who := "assistant"
	if a.Person {
		who = "person"
	}
	if a.Name != "" {
		who += " (" + a.Name + ")"
	}
	return who
}

// State is how far a cell has got.
type State string

// The states. All but the first two are final.
const (
	Queued      State = "queued"
	Running     State = "running"
	Done        State = "done"
	Failed      State = "failed"      // it raised an exception, or Python died
	Interrupted State = "interrupted" // it ended with a KeyboardInterrupt
	Cancelled   State = "cancelled"   // it never ran
)

// Final reports whether the cell is over.
func (s State) Final() bool { return s != Queued && s != Running }

// mostPictures bounds those of one cell.
const mostPictures = 12

// Cell is a piece of code in the session. The session's lock guards it.
type Cell struct {
	id     int
	code   string
	author Author
	typed  bool // at the terminal
	done   chan struct{}
	// interrupted is closed at the first interrupt.
	interrupted chan struct{}

	state   State
	count   int // IPython's number for it, once it has begun
	began   time.Time
	took    time.Duration
	version int

	whole    output.Cleaner
	text     string // all of whole, once the cell is over
	pictures []output.Picture
	leftOut  int // pictures past the bound

	// What its author has not been given yet.
	unread       output.Cleaner
	picturesRead int
	awaited      bool // by the call that sent it
	reported     bool // its end
}

// ID is that of the cell's [View].
func (c *Cell) ID() int { return c.id }

// Done is closed when the cell's state is final.
func (c *Cell) Done() <-chan struct{} { return c.done }

// Interrupted is closed once anyone has interrupted the cell, which may go on regardless.
func (c *Cell) Interrupted() <-chan struct{} { return c.interrupted }

// WasInterrupted reports whether [Cell.Interrupted] is closed.
func (c *Cell) WasInterrupted() bool {
	select {
	case <-c.interrupted:
		return true
	default:
		return false
	}
}

func (c *Cell) write(text []byte) {
	_, _ = c.whole.Write(text)
	if !c.author.Person {
		_, _ = c.unread.Write(text)
	}
}

func (c *Cell) endLine() {
	c.whole.EndLine()
	c.unread.EndLine()
}

func (c *Cell) note(text string) {
	c.endLine()
	c.write([]byte("[" + text + "]\n"))
}
