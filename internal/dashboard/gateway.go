package dashboard

import (
	"fmt"
	"net/http"
	"os"
	"strconv"

	"perch/internal/clients"
	"perch/internal/host/gateway"
	"perch/internal/httpx"
)

// gatewayURL keeps the port of a tunnel. The gateway answers to no name but this machine's own.
func (d *Dashboard) gatewayURL(r *http.Request) string {
	port := strconv.Itoa(d.options.Address.Port)
	if address := addressOf(r); httpx.IsLoopback(address.Hostname()) && address.Port() != "" {
		port = address.Port()
	}
	return "http://" + httpx.Loopback + ":" + port + gateway.Endpoint("", false)
}

type gatewayView struct {
	URL      string
	Clients  []clients.Client
	Snippets []snippet
}

func (d *Dashboard) gateway(v *visit) (screen, error) {
	program, err := os.Executable()
	address := d.gatewayURL(v.Request)
	view := gatewayView{URL: address, Clients: clients.All(), Snippets: []snippet{
		{"Any client, over stdio", "json", fmt.Sprintf(`{
  "mcpServers": {
    "perch": {
      "command": %s,
      "args": ["gateway"],
      "env": {"PERCH_HOME": %s}
    }
  }
}`, strconv.Quote(program), strconv.Quote(string(d.options.Home)))},
		{"Any client, over HTTP", "json", fmt.Sprintf(`{
  "mcpServers": {
    "perch": {
      "type": "http",
      "url": %q,
      "headers": {"Authorization": "Bearer TOKEN"}
    }
  }
}`, address)},
		{"Claude Code, over HTTP", "sh", fmt.Sprintf(`claude mcp add --transport http perch %s \
  --header "Authorization: Bearer $(perch gateway token)"`, address)},
	}}
	return screen{Title: "Gateway", Section: "settings", template: "gateway", data: view}, err
}
