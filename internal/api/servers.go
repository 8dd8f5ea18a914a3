package api

import (
	"perch/internal/host"
	"perch/internal/mcp/oauth"
)

// The routes that act on the server with a name.
var (
	RestartServer = Route[string, host.ServerStatus]{"/v1/servers/restart"}
	// LogIn has two steps: the page to open, and the outcome. The login is given up when the client leaves.
	LogIn = Stream[string, LoginStep]{"/v1/servers/login"}
	// FinishLogin takes the address at which a browser ended that cannot reach the dashboard.
	FinishLogin = Route[string, None]{"/v1/servers/login/finish"}
	LogOut      = Route[string, oauth.LogoutResult]{"/v1/servers/logout"}
)

// LoginStep has either the provider's page, or how the login ended.
type LoginStep struct {
	URL         string `json:"url,omitempty"`
	RedirectURI string `json:"redirect_uri,omitempty"`

	Server host.ServerStatus `json:"server,omitzero"`
	Error  string            `json:"error,omitempty"`
}
