package session

import (
	"bufio"
	"fmt"
	"io"
	"strings"
	"sync"

	"perch/internal/plain"
	"perch/internal/repl/output"
)

// screen is the person's terminal, which is raw. It frames the cells that they did not type there.
type screen struct {
	mu      sync.Mutex
	out     *bufio.Writer   // nil if there is no terminal
	startup *output.Cleaner // in place of out, until Python has started
	colour  bool
	midLine bool
}

const (
	magenta = "1;35"
	red     = "31"
	faint   = "2"
	// plainModes undoes what a prompt or a full-screen program that died has set.
	plainModes = "\x1b[?2004l\x1b[?1000l\x1b[?1003l\x1b[?1006l\x1b[?25h\x1b[?7h\x1b[0m"
)

func (s *screen) write(text []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.out != nil {
		_, _ = s.out.Write(text)
		s.midLine = text[len(text)-1] != '\n'
	} else if s.startup != nil {
		_, _ = s.startup.Write(text)
	}
}

func (s *screen) flush() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.out != nil {
		_ = s.out.Flush()
	}
}

func (s *screen) paint(style, text string) string {
	if !s.colour {
		return text
	}
	return "\x1b[" + style + "m" + text + "\x1b[0m"
}

// print writes text from the start of a line.
func (s *screen) print(text string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.out == nil {
		return
	}
	if s.midLine {
		text = "\n" + text
	}
	_, _ = s.out.WriteString(strings.ReplaceAll(text, "\n", "\r\n"))
	s.midLine = !strings.HasSuffix(text, "\n")
}

func (s *screen) input(author Author, count int, code string) {
	prompt := fmt.Sprintf("In [%d]: ", count)
	goesOn := "\n" + s.paint(magenta, strings.Repeat(" ", max(0, len(prompt)-5))+"...: ")
	code = strings.ReplaceAll(strings.Trim(plain.Text(code), "\n"), "\n", goesOn)
	s.mu.Lock()
	s.midLine = false // the prompt has erased itself
	s.mu.Unlock()
	s.print(s.paint(magenta, "# "+author.String()) + "\n" + s.paint(magenta, prompt) + code + "\n")
}

func (s *screen) result(count int, ownLines bool) {
	prompt := s.paint(red, fmt.Sprintf("Out[%d]: ", count))
	if ownLines {
		prompt += "\n"
	}
	s.print(prompt)
}

func (s *screen) picture() { s.print(s.paint(faint, "[a picture; the dashboard shows it]") + "\n") }

func (s *screen) end() { s.print("\n") }

// note says something of perch's own while Python starts.
func (s *screen) note(log io.Writer, text string) {
	s.mu.Lock()
	if s.out == nil {
		_, _ = fmt.Fprintln(log, text)
	}
	s.mu.Unlock()
	s.print(text + "\n")
	s.flush()
}

func (s *screen) started(log io.Writer) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.startup != nil {
		s.startup.EndLine()
		_, _ = io.WriteString(log, s.startup.Take())
		s.startup = nil
	}
}

func (s *screen) close(log io.Writer, crashed bool) {
	s.started(log)
	if crashed {
		s.print(plainModes + "\n")
	}
	s.flush()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.out = nil
}
