package logfile

import (
	"strings"
	"sync"
)

// Recent is a writer that remembers the end of a program's output, to explain
// its failure. The zero value is ready, and safe for concurrent use.
type Recent struct {
	mu   sync.Mutex
	text []byte
}

const recentSize = 16 << 10

func (r *Recent) Write(p []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.text = append(r.text, p...)
	r.text = r.text[max(0, len(r.text)-recentSize):]
	return len(p), nil
}

// Lines returns the remembered lines that are not blank, oldest first.
func (r *Recent) Lines() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	var lines []string
	for line := range strings.Lines(string(r.text)) {
		line = strings.TrimSpace(line)
		if line != "" {
			lines = append(lines, line)
		}
	}
	return lines
}
