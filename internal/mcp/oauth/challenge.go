package oauth

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"

	"perch/internal/httpx"
	"perch/internal/plain"
)

// challenge is what a server's WWW-Authenticate header says.
type challenge struct {
	metadataURL string
	scope       scopes
	problem     string
}

// challengePart matches a scheme, or a parameter with its quoted or bare value (RFC 9110, 11.6.1).
var challengePart = plain.Pattern(`([^\s,="]+)(\s*=\s*(?:"((?:[^"\\]|\\.)*)"|([^,"]*)))?`)

// challengeOf takes the metadata's address from any scheme, and the rest from Bearer alone.
func challengeOf(header http.Header) (c challenge) {
	unquote := strings.NewReplacer(`\\`, `\`, `\`, "")
	for _, line := range header.Values("WWW-Authenticate") {
		bearer := false
		for _, part := range challengePart().FindAllStringSubmatch(line, -1) {
			switch name, value := strings.ToLower(part[1]), unquote.Replace(part[3])+strings.TrimSpace(part[4]); {
			case part[2] == "":
				bearer = name == "bearer"
			case name == "resource_metadata":
				c.metadataURL = cmp.Or(c.metadataURL, value)
			case name == "scope" && bearer:
				c.scope = c.scope.with(parseScopes(value))
			case name == "error" && bearer:
				c.problem = cmp.Or(c.problem, value)
			}
		}
	}
	return c
}

// challenge returns the challenge of the server's latest 401. If there was none, it sends a request to get one.
func (m *Manager) challenge(ctx context.Context, s Settings) (challenge, error) {
	if asked, known := m.challenges.Load(s.URL); known {
		return asked.(challenge), nil
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	request, err := httpx.NewJSONRequest(ctx, s.URL, "", json.RawMessage(`{"jsonrpc":"2.0","id":0,"method":"ping"}`))
	if err != nil {
		return challenge{}, err
	}
	request.Header.Set("Accept", "application/json, text/event-stream")
	response, err := m.network.RoundTrip(request)
	if err != nil {
		return challenge{}, fmt.Errorf("no answer from %s: %w; check its url in config.yaml", request.URL.Host, err)
	}
	defer response.Body.Close()
	return challengeOf(response.Header), nil
}
