package secret

import (
	"bytes"
	"io"
	"sync"
)

// longestLine is how much a [Writer] holds back while it waits for a line's end.
const longestLine = 64 << 10

// Writer passes whole lines on without their secrets, so that one which arrives
// in two writes is cut too. It is safe for concurrent use.
type Writer struct {
	next    io.Writer
	secrets func() Redactor

	mu      sync.Mutex
	pending []byte
}

// NewWriter returns a writer to next. It calls secrets for each write, since tokens change.
func NewWriter(next io.Writer, secrets func() Redactor) *Writer {
	return &Writer{next: next, secrets: secrets}
}

// Write never fails: a log that cannot be written must not end the program that prints to it.
func (w *Writer) Write(p []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.pending = append(w.pending, p...)
	if len(w.pending) > longestLine {
		w.pass(len(w.pending))
	}
	w.pass(bytes.LastIndexByte(w.pending, '\n') + 1)
	return len(p), nil
}

// Flush passes on a last line that has no end.
func (w *Writer) Flush() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(w.pending) > 0 {
		w.pending = append(w.pending, '\n')
		w.pass(len(w.pending))
	}
}

func (w *Writer) pass(n int) {
	if n > 0 {
		_, _ = io.WriteString(w.next, w.secrets().Text(string(w.pending[:n])))
		w.pending = bytes.Clone(w.pending[n:])
	}
}
