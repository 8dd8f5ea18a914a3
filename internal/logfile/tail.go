package logfile

import (
	"errors"
	"io/fs"
	"os"
	"slices"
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
		var earlier []string
		for line := range strings.Lines(string(data)) {
			earlier = append(earlier, strings.TrimRight(line, "\r\n"))
		}
		lines = slices.Insert(lines, 0, earlier...)
	}
	return lines[max(0, len(lines)-n):], nil
}
