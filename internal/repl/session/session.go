// Package session runs IPython, and queues the cells that others send to it.
package session

import (
	"bufio"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"sync"
	"syscall"
	"time"

	"perch/internal/repl/output"
	"perch/internal/repl/python"
	"perch/internal/repl/tty"
	"perch/internal/watch"
)

// Options say what session to start.
type Options struct {
	Python         string
	Packages, Load []string
	// Headless leaves out the prompt. Otherwise stdin is the person's terminal.
	Headless bool
	// Screen shows the session, in Colour or without. If it is nil, what Python says as it starts goes to Log.
	Screen, Log io.Writer
	Colour      bool
	// Runtime is where an IPython is kept for a Python that has none.
	Runtime string
	// Pagers is the folder of [python.Pagers].
	Pagers string
	// Tools answers `tools`.
	Tools Tools
}

// Python describes the interpreter.
type Python struct {
	Executable string `json:"executable"`
	Version    string `json:"python"`
	IPython    string `json:"ipython"`
	Dir        string `json:"dir"`
	// Guides are the folders of prose that came with the packages.
	Guides []string `json:"guides,omitempty"`
}

// Session is a running IPython. It is safe for concurrent use.
type Session struct {
	options  Options
	child    *tty.Child
	marker   string
	screen   screen
	events   chan message // each waits for its marker in the output
	outbox   chan message
	lifetime context.Context
	end      context.CancelCauseFunc
	started  chan struct{}
	finished chan struct{}
	failure  error // set before finished is closed

	mu        watch.Monitor
	python    Python
	refusal   string // why Python could not start
	applied   int    // the latest event that has taken effect
	questions questions
	turns
	backlog
	spills spills
}

// Start returns at once. Cells may be submitted while Python is still starting.
func Start(options Options) (*Session, error) {
	s := &Session{
		options: options, marker: rand.Text(), events: make(chan message, 16), outbox: make(chan message, 1024),
		started: make(chan struct{}), finished: make(chan struct{}),
		questions: questions{ours: map[int]chan message{}, theirs: map[int]question{}},
	}
	s.lifetime, s.end = context.WithCancelCause(context.Background())
	s.screen.colour = options.Colour
	if options.Screen != nil {
		s.screen.out = bufio.NewWriterSize(options.Screen, 32<<10)
	} else {
		s.screen.startup = new(output.Cleaner)
	}
	cmd := python.Command(options.Python)
	toPython, fromPython, handedOver, err := openChannel(cmd)
	if err != nil {
		return nil, err
	}
	defer handedOver()
	if s.child, err = tty.Start(cmd); err != nil {
		return nil, errors.Join(fmt.Errorf("cannot start %s: %w", options.Python, err), toPython.Close(), fromPython.Close())
	}
	detach := func() {}
	if !options.Headless {
		detach = s.child.Attach(s.takeKeys)
	}
	var reading sync.WaitGroup
	go s.write(toPython)
	reading.Go(func() { s.read(fromPython) })
	reading.Go(s.pump)
	go s.finish(&reading, detach)
	return s, nil
}

// finish waits for Python's end, and tells everyone how that came.
func (s *Session) finish(reading *sync.WaitGroup, detach func()) {
	defer close(s.finished)
	exit := s.child.Wait()
	read := make(chan struct{})
	go func() {
		reading.Wait()
		close(read)
	}()
	select {
	case <-read:
	case <-time.After(300 * time.Millisecond): // something that it started still has the terminal
	}
	s.screen.close(s.options.Log, !exit.Success() && !s.options.Headless)
	detach()

	how := fmt.Sprintf("Python exited with status %d", exit.ExitCode())
	if status, ok := exit.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		how = fmt.Sprintf("Python was ended by signal %d (%v)", status.Signal(), status.Signal())
		if status.Signal() == syscall.SIGKILL {
			how += ", perhaps for want of memory"
		}
	}
	s.mu.Change(func() {
		if s.refusal != "" {
			how = s.refusal
		}
		s.end(fmt.Errorf("%s. The session and its variables are gone; `perch repl` starts a new one", how))
		if !exit.Success() || s.python.Executable == "" {
			s.failure = errors.New(how)
		}
		s.abandonAll()
	})
	s.spills.remove()
}

// Err waits until Python has ended and the person's terminal is as it was, and says what went wrong, if anything did.
func (s *Session) Err() error {
	<-s.finished
	return s.failure
}

// Stop ends Python, and what it has started.
func (s *Session) Stop() {
	s.child.Stop()
	<-s.finished
}

// Python waits for the start, and describes the interpreter.
func (s *Session) Python(ctx context.Context) (Python, error) {
	select {
	case <-s.started:
		return s.python, nil
	case <-s.lifetime.Done():
		return Python{}, context.Cause(s.lifetime)
	case <-ctx.Done():
		return Python{}, context.Cause(ctx)
	}
}
