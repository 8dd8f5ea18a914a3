package control

import (
	"crypto/rand"
	"errors"
	"net"
	"net/http"
	"time"

	"perch/internal/httpx"
	"perch/internal/mcp/wire"
)

// GatewayBridge offers an endpoint of the daemon's gateway on stdio.
func (c Control) GatewayBridge(endpoint string) httpx.Bridge {
	return httpx.Bridge{
		Client: &http.Client{Transport: reviving{c, httpx.SocketClient(c.Home.Socket()).Transport}},
		URL:    "http://localhost" + endpoint,
		Header: http.Header{wire.HeaderParty: {rand.Text()}},
		Drain:  time.Minute,
	}
}

// reviving starts the daemon again for a request that finds it gone. A stream that
// only listens does not: an open editor would undo every `perch down`.
type reviving struct {
	control Control
	socket  http.RoundTripper
}

func (r reviving) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := r.socket.RoundTrip(request)
	network, failed := errors.AsType[*net.OpError](err)
	if !failed || network.Op != "dial" || request.Method != http.MethodPost || request.Header.Get(wire.HeaderMethod) == wire.Listen {
		return response, err
	}
	if _, err := r.control.EnsureDaemon(request.Context()); err != nil {
		return nil, err
	}
	again := request.Clone(request.Context())
	if again.Body, err = request.GetBody(); err != nil {
		return nil, err
	}
	return r.socket.RoundTrip(again)
}
