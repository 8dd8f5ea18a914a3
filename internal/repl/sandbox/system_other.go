//go:build !linux

package sandbox

import (
	"errors"
	"net"
	"os/exec"
)

func dialNoFollow(string) (net.Conn, error) { return nil, errors.ErrUnsupported }

func leaveTerminalFree(*exec.Cmd) {}

// Launch fails, since there is no sandbox to be inside of.
func Launch([]string, bool) error { return errors.ErrUnsupported }
