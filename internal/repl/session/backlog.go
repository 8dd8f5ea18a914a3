package session

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"perch/internal/repl/output"
)

// The bounds on the cells that a session remembers.
const (
	mostCells = 200
	mostBytes = 12 << 20
)

// backlog is the latest cells, oldest first. The session's lock guards it.
type backlog struct {
	cells     []*Cell
	size      int
	lastID    int
	version   int // rises with each change of a cell
	ends      int // of cells
	followers int
}

func (b *backlog) newCell(code string, author Author) *Cell {
	b.lastID++
	c := &Cell{id: b.lastID, code: code, author: author, state: Queued, done: make(chan struct{}), interrupted: make(chan struct{})}
	b.cells = append(b.cells, c)
	b.touch(c)
	return c
}

func (b *backlog) touch(c *Cell) {
	b.version++
	c.version = b.version
}

func (b *backlog) changedSince(version int) (views []View) {
	for _, c := range b.cells {
		if c.version > version {
			views = append(views, c.view())
		}
	}
	return views
}

func (b *backlog) addPicture(c *Cell, picture output.Picture) {
	if len(c.pictures) == mostPictures {
		c.leftOut++
		return
	}
	c.pictures = append(c.pictures, picture)
	b.touch(c)
}

func (b *backlog) settle(c *Cell, state State) {
	if c.leftOut > 0 {
		c.note(fmt.Sprintf("%d more pictures were left out, since a cell may have %d", c.leftOut, mostPictures))
	}
	c.state = state
	if !c.began.IsZero() {
		c.took = time.Since(c.began)
	}
	c.text = c.whole.Take()
	c.whole = output.Cleaner{}
	b.touch(c)
	b.ends++
	close(c.done)
	b.size += c.size()
	for (len(b.cells) > mostCells || b.size > mostBytes) && b.cells[0] != c && b.cells[0].state.Final() {
		b.size -= b.cells[0].size()
		b.cells[0], b.cells = nil, b.cells[1:]
	}
}

func (c *Cell) size() int {
	size := len(c.code) + len(c.text)
	for _, picture := range c.pictures {
		size += len(picture.Data)
	}
	return size
}

// View is a cell at one moment.
type View struct {
	// ID rises from cell to cell. Count is IPython's number, as in In [3], and 0 until the cell begins.
	ID     int    `json:"id"`
	Count  int    `json:"count"`
	Author Author `json:"author"`
	Code   string `json:"code"`
	State  State  `json:"state"`
	// Output is plain text of at most 64 KiB: the whole so far, and not only what is new.
	Output string `json:"output"`
	// Pictures is how many the cell has shown.
	Pictures int           `json:"pictures"`
	Began    time.Time     `json:"began"`
	Took     time.Duration `json:"took"`
}

func (c *Cell) view() View {
	v := c.outline()
	v.Output = c.text
	if !c.state.Final() {
		v.Output = c.whole.String()
	}
	return v
}

// outline is a view without the output.
func (c *Cell) outline() View {
	v := View{ID: c.id, Count: c.count, Author: c.author, Code: c.code, State: c.state, Pictures: len(c.pictures), Began: c.began, Took: c.took}
	v.Author.Ticket = ""
	if c.state == Running {
		v.Took = time.Since(c.began)
	}
	return v
}

// Find returns a cell of the backlog.
func (s *Session) Find(id int) (*Cell, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if i := slices.IndexFunc(s.cells, func(c *Cell) bool { return c.id == id }); i >= 0 {
		return s.cells[i], nil
	}
	return nil, errors.New("the session no longer has this cell")
}

// Picture returns one of a cell's, counted from 0.
func (s *Session) Picture(id, n int) (output.Picture, error) {
	c, err := s.Find(id)
	if err != nil {
		return output.Picture{}, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if n < 0 || n >= len(c.pictures) {
		return output.Picture{}, errors.New("the cell has no such picture")
	}
	return c.pictures[n], nil
}
