package session

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"perch/internal/repl/tty"
)

const (
	// linger keeps the prompt away after a cell, since another often follows and drawing it is slow.
	linger = 25 * time.Millisecond
	// longestQueue bounds the cells that wait.
	longestQueue = 1000
)

// turns says whose turn it is on Python's main thread. The session's lock guards it.
type turns struct {
	queue   []*Cell
	running *Cell
	// serving says that Python has left its prompt, and takes orders.
	serving bool
	woken   bool
	resting *time.Timer

	// While the prompt is away, the person's keys wait for it here, so that they are neither echoed nor lost.
	holding bool
	held    []byte
}

// Submit queues a cell. Unless it is the person's, its author awaits it until [Session.Leave].
func (s *Session) Submit(code string, author Author) (c *Cell, err error) {
	s.mu.Change(func() {
		if err = s.refuses(code); err == nil {
			c = s.newCell(code, author)
			c.awaited, c.unread.Spill = !author.Person, s.spills.create
			s.queue = append(s.queue, c)
			s.dispatch()
		}
	})
	return c, err
}

func (s *Session) refuses(code string) error {
	for _, call := range s.questions.theirs {
		if call.code == code && code != "" && s.running != nil {
			return errors.New("this cell comes from the cell that is running, and would wait for it for ever; run the code there directly")
		}
	}
	if len(s.queue) >= longestQueue {
		return fmt.Errorf("%d cells are waiting already, which is the limit", longestQueue)
	}
	return context.Cause(s.lifetime)
}

// dispatch gives Python its next order, if one is due.
func (s *Session) dispatch() {
	switch {
	case !s.serving:
		if len(s.queue) > 0 && !s.woken && !s.holding && !s.options.Headless && s.python.Executable != "" {
			s.woken = true
			s.send(message{Op: "wake"})
		}
	case s.running != nil:
	case len(s.held) > 0:
		s.rest()
	case len(s.queue) > 0:
		c := s.queue[0]
		s.queue = slices.Delete(s.queue, 0, 1)
		s.run(c)
		s.send(message{Op: "run", Cell: c.id, Code: c.code})
	case s.options.Headless:
	case s.resting != nil:
		s.resting.Reset(linger)
	default:
		s.resting = time.AfterFunc(linger, func() { s.mu.Change(s.rest) })
	}
}

func (s *Session) rest() {
	if s.serving && s.running == nil {
		s.serving = false
		s.send(message{Op: "rest"})
	}
}

func (s *Session) run(c *Cell) {
	s.running = c
	c.state = Running
	c.began = time.Now()
	s.touch(c)
}

func (s *Session) ready() {
	s.serving, s.woken, s.holding = true, false, true
	s.dispatch()
}

// prompted returns what to do, without the lock, now that the prompt is back.
func (s *Session) prompted() func() {
	held := s.held
	s.held = nil
	if len(held) == 0 {
		s.holding = false
		s.dispatch()
		return func() {}
	}
	return func() {
		s.child.Type(held)
		// The prompt gets a moment for these keys before the next cell takes it away.
		time.AfterFunc(linger, func() {
			then := func() {}
			s.mu.Change(func() {
				if !s.serving {
					then = s.prompted()
				}
			})
			then()
		})
	}
}

func (s *Session) beginTyped(code string, count int) {
	c := s.newCell(code, Author{Person: true, Name: "terminal"})
	c.typed, c.count = true, count
	s.run(c)
}

func (s *Session) endRunning(m message) {
	state := Done
	if m.Interrupted {
		state = Interrupted
	} else if m.Failed {
		state = Failed
	}
	if m.Error != "" {
		s.running.note("perch's own code in Python failed with " + m.Error + ". The variables are kept")
	}
	s.settle(s.running, state)
	s.running = nil
	s.dispatch()
}

func (s *Session) abandonAll() {
	for _, c := range append(s.queue, s.running) {
		if c != nil {
			c.note(context.Cause(s.lifetime).Error())
			s.settle(c, Failed)
		}
	}
	s.queue, s.running, s.serving = nil, nil, false
}

// takeKeys gets what the person types.
func (s *Session) takeKeys(keys []byte) {
	if s.child.NeedsSuspending(keys) {
		s.child.Suspend()
		return
	}
	s.mu.Lock()
	c := s.running
	switch sent := c != nil && !c.typed; {
	case sent && bytes.IndexByte(keys, tty.CtrlC) >= 0:
		s.mu.Unlock()
		s.Interrupt(c)
	case !s.holding || sent && !s.child.Echoes(): // a program in the cell asks the person for a password
		s.mu.Unlock()
		s.child.Type(keys)
	default:
		s.held = append(s.held, keys...)
		s.dispatch()
		s.mu.Unlock()
	}
}

// Interrupt raises KeyboardInterrupt in a cell that is running, and takes one that waits off the queue. No other is touched.
func (s *Session) Interrupt(c *Cell) {
	var state State
	s.mu.Change(func() {
		state = c.state
		if state == Queued {
			s.queue = slices.DeleteFunc(s.queue, func(other *Cell) bool { return other == c })
			s.settle(c, Cancelled)
		} else if state == Running && c.typed {
			s.child.InterruptAll()
		}
	})
	if state != Running || c.typed {
		return
	}
	// Found first, so that what the cell starts in order to clean up is spared.
	interruptOffspring := s.child.Offspring(fmt.Sprintf("PERCH_CELL=%s-%d", s.marker, c.id), c.began)
	s.mu.Lock()
	if c.state != Running {
		s.mu.Unlock()
		return
	}
	if !c.WasInterrupted() {
		close(c.interrupted)
	}
	// Python ignores a late signal until its next order, which the lock holds back.
	noted := s.put(message{Op: "interrupt", Cell: c.id, Signalled: s.child.Interrupt()})
	s.mu.Unlock()
	// A cell that waits for a process must know of the interrupt before that ends, or it would go on.
	ctx, cancel := context.WithTimeout(s.lifetime, 100*time.Millisecond)
	defer cancel()
	_, _ = noted(ctx)
	interruptOffspring()
}
