package logfile

import (
	"errors"
	"io/fs"
	"os"
	"strings"
)

// Tail returns the last n lines of a log, across its rotation. A log that does
// not exist has none.
func Tail(path string, n int) ([]string, error) {
	lines := []string{}
	for _, generation := range []string{path, older(path)} {
		if len(lines) >= n {
			break
		}
		data, err := os.ReadFile(generation)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		lines = append(splitLines(string(data)), lines...)
	}
	return lines[max(0, len(lines)-n):], nil
}

func splitLines(text string) []string {
	lines := []string{}
	for line := range strings.Lines(text) {
		lines = append(lines, strings.TrimRight(line, "\r\n"))
	}
	return lines
}
