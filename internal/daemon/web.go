package daemon

import (
	"net"

	"perch/internal/config"
	"perch/internal/transport"
)

// listenWeb opens the dashboard's port. Whatever its host, it is on loopback too, where the gateway's clients look for it.
func listenWeb(address config.Dashboard) ([]net.Listener, error) {
	if address.Host == transport.Loopback || net.ParseIP(address.Host).IsUnspecified() {
		only, err := transport.ListenFrom(address.Host, address.Port)
		return []net.Listener{only}, err
	}
	further, err := transport.ListenFrom(address.Host, address.Port)
	if err != nil {
		return nil, err
	}
	local, err := net.Listen("tcp", (&net.TCPAddr{IP: net.ParseIP(transport.Loopback), Port: transport.Port(further)}).String())
	if err != nil {
		_ = further.Close()
	}
	return []net.Listener{local, further}, err
}
