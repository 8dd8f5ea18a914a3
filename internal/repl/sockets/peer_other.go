//go:build !linux

package sockets

import "net"

// keepOutSandboxes has nothing to do here, since only Linux has the sandbox.
func keepOutSandboxes(listener net.Listener) net.Listener { return listener }
