package sockets

import (
	"fmt"
	"net"
	"os"

	"golang.org/x/sys/unix"
)

// keepOutSandboxes covers what a sandbox cannot hide as it starts: a socket that is opened later, in a folder that it has.
func keepOutSandboxes(listener net.Listener) net.Listener {
	if _, err := os.Lstat(Sentinel); err == nil {
		return listener
	}
	return choosyListener{listener}
}

type choosyListener struct{ net.Listener }

func (l choosyListener) Accept() (net.Conn, error) {
	for {
		conn, err := l.Listener.Accept()
		if err != nil || !fromSandbox(conn.(*net.UnixConn)) {
			return conn, err
		}
		_ = conn.Close()
	}
}

// fromSandbox is also true of a peer that has ended, since it may have handed its connection on.
func fromSandbox(conn *net.UnixConn) bool {
	var peer *unix.Ucred
	if raw, err := conn.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { peer, _ = unix.GetsockoptUcred(int(fd), unix.SOL_SOCKET, unix.SO_PEERCRED) })
	}
	if peer == nil || peer.Pid == 0 { // it is outside this process's own container
		return false
	}
	process := fmt.Sprintf("/proc/%d", peer.Pid)
	_, noSentinel := os.Lstat(process + "/root" + Sentinel)
	_, gone := os.Readlink(process + "/root")
	return noSentinel == nil || os.IsNotExist(gone)
}
