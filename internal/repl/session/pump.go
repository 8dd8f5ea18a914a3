package session

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"io"
	"strconv"
	"time"

	"perch/internal/repl/output"
)

// numberSize is the width of the event's number, which ends a marker.
const numberSize = 12

// splitter finds the markers in a stream.
type splitter struct {
	prefix []byte // begins with NUL, which a terminal would not show, so that holding it back is harmless
	text   func([]byte)
	marker func(event int)
	idle   func() // before each wait for more
}

func (p splitter) read(stream io.Reader) {
	buffer, kept := make([]byte, 64<<10), 0
	for {
		n, err := stream.Read(buffer[kept:])
		kept = copy(buffer, p.split(buffer[:kept+n]))
		p.idle()
		if err != nil {
			return
		}
	}
}

// split returns the end of data if that may be the beginning of a marker.
func (p splitter) split(data []byte) (rest []byte) {
	size := len(p.prefix) + numberSize
	for {
		i := bytes.Index(data, p.prefix)
		if i < 0 {
			i = bytes.LastIndexByte(data, p.prefix[0])
			if i < 0 || !bytes.HasPrefix(p.prefix, data[i:]) {
				i = len(data)
			}
		}
		if i > 0 {
			p.text(data[:i])
		}
		data = data[i:]
		if len(data) < size {
			return data
		}
		if event, err := strconv.Atoi(string(data[len(p.prefix):size])); err == nil {
			p.marker(event)
			data = data[size:]
		} else { // Ctrl-C has cut it short
			data = data[len(p.prefix):]
		}
	}
}

// pump passes Python's output to the screen and to the running cell, in step with the events.
func (s *Session) pump() {
	splitter{prefix: []byte("\x00" + s.marker), text: s.takeOutput, marker: s.catchUp, idle: s.screen.flush}.read(s.child.Output())
}

func (s *Session) takeOutput(text []byte) {
	s.screen.write(text)
	s.mu.Change(func() {
		if c := s.running; c != nil && c.count != 0 {
			c.write(text)
			s.touch(c)
		}
	})
}

// catchUp also applies the events whose markers were lost, as Ctrl-C discards output.
func (s *Session) catchUp(event int) {
	for s.applied < event { // which no other goroutine changes
		select {
		case m, open := <-s.events:
			if !open {
				return
			}
			s.apply(m)
		case <-time.After(5 * time.Second): // a message is written before its marker, so it was lost
			return
		}
	}
}

func (s *Session) apply(m message) {
	var picture output.Picture
	if m.Op == "picture" {
		data, _ := base64.StdEncoding.DecodeString(m.Data)
		var err error
		if picture, err = output.Bound(data); err != nil {
			s.takeOutput(fmt.Appendf(nil, "[a picture was left out: %v]\r\n", err))
		}
	}
	show := func() {}
	s.mu.Change(func() {
		s.applied = m.Event
		switch c := s.running; {
		case m.Op == "started" && m.Started != nil && s.python.Executable == "":
			s.python = *m.Started
			close(s.started)
			show = func() { s.screen.started(s.options.Log) }
		case m.Op == "ready":
			s.ready()
		case m.Op == "prompt":
			show = s.prompted()
		case m.Op == "begin" && m.Code != "":
			s.beginTyped(m.Code, m.Count)
		case c == nil:
		case m.Op == "begin":
			c.count = m.Count
			s.touch(c)
			show = func() { s.screen.input(c.author, m.Count, c.code) }
		case m.Op == "result":
			c.endLine()
			show = func() { s.screen.result(c.count, m.Lines) }
		case m.Op == "picture" && picture.Data != nil:
			s.addPicture(c, picture)
			if !c.typed {
				show = s.screen.picture
			}
		case m.Op == "end":
			s.endRunning(m)
			if !c.typed {
				show = s.screen.end
			}
		}
	})
	show()
}
