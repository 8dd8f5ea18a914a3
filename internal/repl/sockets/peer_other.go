//go:build !linux

package sockets

import "net"

// keepOutSandboxes has nothing to do where there are none.
func keepOutSandboxes(listener net.Listener) net.Listener { return listener }
