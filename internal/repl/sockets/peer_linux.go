package sockets

import (
	"fmt"
	"net"
	"os"

	"golang.org/x/sys/unix"
)

// keepOutSandboxes refuses connections from inside a sandbox. A sandbox hides the sockets that
// exist when it starts, but not one that is opened later in a folder that it can see.
func keepOutSandboxes(listener net.Listener) net.Listener {
	if _, err := os.Lstat(Sentinel); err == nil { // This session is in a sandbox itself.
		return listener
	}
	return filteringListener{listener}
}

type filteringListener struct{ net.Listener }

func (l filteringListener) Accept() (net.Conn, error) {
	for {
		conn, err := l.Listener.Accept()
		if err != nil || !fromSandbox(conn.(*net.UnixConn)) {
			return conn, err
		}
		_ = conn.Close()
	}
}

// fromSandbox is also true of a peer that has exited, since it may have passed its connection to another process.
func fromSandbox(conn *net.UnixConn) bool {
	var peer *unix.Ucred
	if raw, err := conn.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { peer, _ = unix.GetsockoptUcred(int(fd), unix.SOL_SOCKET, unix.SO_PEERCRED) })
	}
	if peer == nil || peer.Pid == 0 { // The peer is outside this process's own container.
		return false
	}
	process := fmt.Sprintf("/proc/%d", peer.Pid)
	_, noSentinel := os.Lstat(process + "/root" + Sentinel)
	_, gone := os.Readlink(process + "/root")
	return noSentinel == nil || os.IsNotExist(gone)
}
