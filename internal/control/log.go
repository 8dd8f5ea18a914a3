package control

import (
	"perch/internal/logfile"
	"perch/internal/plain"
)

// Log is the end of a log.
type Log struct {
	Path  string   `json:"path"`
	Lines []string `json:"lines"`
}

// The bounds on the lines of a [Log].
const (
	DefaultLogLines = 100
	MaxLogLines     = 5000
)

// ReadLog returns the last lines of the log at path.
func ReadLog(path string, lines int) (Log, error) {
	tail, err := logfile.Tail(path, lines)
	for i, line := range tail {
		tail[i] = plain.Text(line)
	}
	return Log{Path: path, Lines: tail}, err
}
