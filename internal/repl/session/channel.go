package session

import (
	"bufio"
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"runtime"

	"perch/internal/repl/python"
)

// message is a line of JSON to or from the extension.
type message struct {
	Op string `json:"op"`

	// ID pairs a question with its reply.
	ID      int             `json:"id,omitempty"`
	What    string          `json:"what,omitempty"`
	Details json.RawMessage `json:"details,omitempty"`
	Result  json.RawMessage `json:"result,omitempty"`
	Error   string          `json:"error,omitempty"`

	Cell      int    `json:"cell,omitempty"`
	Code      string `json:"code,omitempty"`
	Signalled bool   `json:"signalled,omitempty"`
	On        bool   `json:"on,omitempty"`

	// Event numbers a message that takes effect where its marker stands in the output.
	Event       int     `json:"event,omitempty"`
	Started     *Python `json:"started,omitempty"`
	Count       int     `json:"count,omitempty"`
	Data        string  `json:"data,omitempty"`
	Lines       bool    `json:"lines,omitempty"`
	Failed      bool    `json:"failed,omitempty"`
	Interrupted bool    `json:"interrupted,omitempty"`
}

// openChannel gives cmd its ends of two pipes. handedOver closes them here.
func openChannel(cmd *exec.Cmd) (to, from *os.File, handedOver func(), err error) {
	itsIn, to, err := os.Pipe()
	if err != nil {
		return nil, nil, nil, err
	}
	from, itsOut, err := os.Pipe()
	if err != nil {
		return nil, nil, nil, errors.Join(err, itsIn.Close(), to.Close())
	}
	if runtime.GOOS == "windows" {
		cmd.Stdin = itsIn
		cmd.Stderr = itsOut
		cmd.Env = append(os.Environ(), "PYTHONIOENCODING=utf-8")
	} else {
		cmd.ExtraFiles = []*os.File{itsIn, itsOut}
	}
	return to, from, func() { _, _ = itsIn.Close(), itsOut.Close() }, nil
}

func (s *Session) send(m message) {
	select {
	case s.outbox <- m:
	case <-s.lifetime.Done():
	}
}

func (s *Session) read(fromPython *os.File) {
	defer fromPython.Close()
	defer close(s.events)
	lines, latestEvent := bufio.NewReader(fromPython), 0
	for {
		line, err := lines.ReadBytes('\n')
		var m message
		switch {
		case err != nil:
			return
		case len(line) == 1 || json.Unmarshal(line, &m) != nil: // Ctrl-C can cut a message short
		case m.Event != 0:
			latestEvent = m.Event
			s.events <- m
		case m.Op == "ask":
			s.answer(m, latestEvent)
		default:
			s.take(m)
		}
	}
}

func (s *Session) write(toPython *os.File) {
	defer toPython.Close()
	lines := json.NewEncoder(toPython)
	_ = lines.Encode(map[string]any{
		"modules": python.Modules(), "marker": s.marker, "pagers": s.options.Pagers,
		"headless": s.options.Headless, "packages": s.options.Packages, "load": s.options.Load,
	})
	for {
		select {
		case m := <-s.outbox:
			_ = lines.Encode(m) // fails only when Python has ended
		case <-s.lifetime.Done():
			return
		}
	}
}
