package daemon

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"

	"perch/internal/host"
	"perch/internal/host/gateway"
	"perch/internal/httpx"
	"perch/internal/mcp/wire"
	"perch/internal/tool"
)

// withGateway shares the dashboard's port with the gateway.
func (d *daemon) withGateway(dashboard http.Handler) http.Handler {
	mux := http.NewServeMux()
	d.gateway.Mount(mux)
	mux.Handle("/", dashboard)
	return mux
}

// gatewayURL is the URL of a [gateway.Endpoint]. It has the address, since some clients try only ::1 for "localhost".
func (d *daemon) gatewayURL(endpoint string) string {
	return fmt.Sprintf("http://%s:%d%s", httpx.Loopback, d.port, endpoint)
}

func (t hostedTools) HandOff(ctx context.Context, handoff tool.Handoff, callerOf func(string) tool.Caller) (map[string]json.RawMessage, func(), error) {
	token, revoke := t.gateway.Grant(callerOf)
	headers := map[string]string{"Authorization": "Bearer " + token}
	gated := func(endpoint string) json.RawMessage {
		return wire.Object{}.With("type", "http").With("url", t.gatewayURL(endpoint)).With("headers", headers).JSON()
	}
	if handoff == tool.SearchOnly {
		return map[string]json.RawMessage{tool.SearchEntry: gated(gateway.Endpoint("", true))}, revoke, nil
	}
	entries := map[string]json.RawMessage{}
	for _, server := range t.host.All() {
		if server.Status().Tools == 0 {
			continue
		}
		entry := gated(gateway.Endpoint(server.Name(), false))
		var err error
		// The Python session is perch's own, and has no other way in.
		if handoff == tool.EachDirect && server.Entry().Socket == "" {
			entry, err = server.Direct(ctx)
		}
		if err == nil {
			entries[host.SafeName(server.Name())] = entry
		} else if !errors.Is(err, host.ErrNeedsGate) {
			slog.Warn("a server is not handed over", "server", server.Name(), "error", err)
		}
	}
	return entries, revoke, nil
}
