package daemon

import (
	"net"

	"perch/internal/config"
	"perch/internal/httpx"
)

// listenWeb opens the dashboard's port. Whatever its host, it is on loopback too, where the gateway's clients look for it.
func listenWeb(address config.Dashboard) ([]net.Listener, error) {
	if address.Host == httpx.Loopback || net.ParseIP(address.Host).IsUnspecified() {
		only, err := httpx.ListenFrom(address.Host, address.Port)
		return []net.Listener{only}, err
	}
	further, err := httpx.ListenFrom(address.Host, address.Port)
	if err != nil {
		return nil, err
	}
	local, err := net.Listen("tcp", (&net.TCPAddr{IP: net.ParseIP(httpx.Loopback), Port: httpx.Port(further)}).String())
	if err != nil {
		_ = further.Close()
	}
	return []net.Listener{local, further}, err
}
