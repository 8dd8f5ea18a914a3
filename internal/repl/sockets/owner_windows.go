package sockets

import "net"

// On Windows, a socket has the access list of its folder, and the user's own folders are closed to others.

func bind(path string) (net.Listener, error) { return net.Listen("unix", path) }

func checkFolder(string) error { return nil }

func checkOwner(string) error { return nil }
