package dashboard

import (
	"net/http"
	"os"
	"strconv"

	"perch/internal/clients"
	"perch/internal/home"
	"perch/internal/host/gateway"
	"perch/internal/httpx"
)

// gatewayPage shows how to point other assistants at the gateway.
type gatewayPage struct {
	home home.Home
	port int
}

func (p gatewayPage) routes(s *shell) routes {
	return routes{"GET /settings/gateway": s.page(p.view)}
}

type gatewayView struct {
	URL, Program string
	Home         home.Home
	Clients      []clients.Client
}

func (p gatewayPage) view(r *pageRequest) (content, error) {
	program, err := os.Executable()
	view := gatewayView{URL: gatewayURL(r.Request, p.port), Program: program, Home: p.home, Clients: clients.All()}
	return content{Title: "Gateway", Section: "settings", template: "gateway", data: view}, err
}

// gatewayURL always names loopback, the only host that the gateway answers to.
// A browser that comes through a tunnel gets the tunnel's port.
func gatewayURL(r *http.Request, ownPort int) string {
	port := strconv.Itoa(ownPort)
	if address := addressOf(r); httpx.IsLoopback(address.Hostname()) && address.Port() != "" {
		port = address.Port()
	}
	return "http://" + httpx.Loopback + ":" + port + gateway.Endpoint("", false)
}
