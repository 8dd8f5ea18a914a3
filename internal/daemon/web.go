package daemon

import (
	"fmt"
	"net"
	"net/http"
	"strconv"

	"perch/internal/config"
	"perch/internal/httpx"
)

// listenWeb opens the dashboard's port. Whatever its host, it is on loopback too, where the gateway's clients look for it.
func listenWeb(address config.Dashboard) ([]net.Listener, error) {
	named, err := httpx.ListenFrom(address.Host, address.Port)
	if err != nil || address.Host == httpx.Loopback || net.ParseIP(address.Host).IsUnspecified() {
		return []net.Listener{named}, err
	}
	local, err := net.Listen("tcp", net.JoinHostPort(httpx.Loopback, strconv.Itoa(httpx.Port(named))))
	if err != nil {
		_ = named.Close()
	}
	return []net.Listener{local, named}, err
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
