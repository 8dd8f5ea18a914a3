package daemon

import (
	"fmt"
	"net"
	"net/http"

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

// withGateway shares the dashboard's port with the gateway.
func (d *daemon) withGateway(dashboard http.Handler) http.Handler {
	mux := http.NewServeMux()
	d.gateway.Mount(mux)
	mux.Handle("/", dashboard)
	return mux
}

// gatewayURL is the URL of a [gateway.Endpoint]. It has the IP address, since some clients try only ::1 for "localhost".
func (d *daemon) gatewayURL(endpoint string) string {
	return fmt.Sprintf("http://%s:%d%s", httpx.Loopback, d.port, endpoint)
}
