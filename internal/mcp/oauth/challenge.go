package oauth

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/oauthex"
)

// challenge is what a server's WWW-Authenticate header says.
type challenge struct {
	metadataURL string
	scope       scopes
	problem     string
}

func challengeOf(response *http.Response) (c challenge) {
	for _, header := range response.Header.Values("WWW-Authenticate") {
		// A header that cannot be read leaves the well-known addresses.
		parsed, _ := oauthex.ParseWWWAuthenticate([]string{header})
		for _, each := range parsed {
			c.metadataURL = cmp.Or(c.metadataURL, each.Params["resource_metadata"])
			if each.Scheme == "bearer" {
				c.scope = c.scope.with(parseScopes(each.Params["scope"]))
				c.problem = cmp.Or(c.problem, each.Params["error"])
			}
		}
	}
	return c
}

// challenge returns the server's latest refusal, and asks for one if there was none.
func (m *Manager) challenge(ctx context.Context, s Settings) (challenge, error) {
	m.mu.Lock()
	asked, known := m.challenges[s.URL]
	m.mu.Unlock()
	if known {
		return asked, nil
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, s.URL, strings.NewReader(`{"jsonrpc":"2.0","id":0,"method":"ping"}`))
	if err != nil {
		return challenge{}, err
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("Accept", "application/json, text/event-stream")
	response, err := m.network.RoundTrip(request)
	if err != nil {
		return challenge{}, fmt.Errorf("no answer from %s: %w; check its url in config.yaml", request.URL.Host, err)
	}
	defer response.Body.Close()
	return challengeOf(response), nil
}

func (m *Manager) remember(s Settings, asked challenge) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.challenges[s.URL] = asked
}
