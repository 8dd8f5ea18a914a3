// Package tty runs a command as a [Child] in a pseudo-terminal of perch's own, so
// that perch sees all of its output and decides which keys it gets. On Windows a
// child has only a pipe for its output, and no person can use it.
package tty

// The keys that stand for signals.
const (
	CtrlC = 0x03
	CtrlZ = 0x1a
)
