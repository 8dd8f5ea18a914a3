package tty

// The keys that stand for signals.
const (
	CtrlC = 0x03
	CtrlZ = 0x1a
)
