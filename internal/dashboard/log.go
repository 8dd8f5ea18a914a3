package dashboard

import (
	"strings"

	"perch/internal/logfile"
)

// logLines is how much of a log a page shows.
const logLines = 200

type logView struct {
	Path, Text string
	Problem    error
}

func readLog(path string) logView {
	lines, err := logfile.Tail(path, logLines)
	return logView{Path: path, Text: strings.Join(lines, "\n"), Problem: err}
}
