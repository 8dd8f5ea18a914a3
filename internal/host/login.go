package host

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"perch/internal/mcp/oauth"
)

// BeginLogin prepares the page on which the person signs in to a server. dashboard is the
// address at which their browser reaches [Host.Callbacks]. Once they have, the server connects anew.
func (h *Host) BeginLogin(ctx context.Context, name string, dashboard *url.URL) (*oauth.Login, error) {
	s, err := h.Server(name)
	if err != nil {
		return nil, err
	}
	l := s.currentLaunch()
	if obstacle := l.loginObstacle(); obstacle != "" {
		return nil, fmt.Errorf("cannot sign in to %s: %s", name, obstacle)
	}
	login, err := h.logins.Begin(ctx, l.login, oauth.CallbackURL(dashboard))
	if err != nil {
		return nil, errors.New(h.secretsOf(l).Text(err.Error())) // the addresses that were tried may hold a key
	}
	return login, nil
}

func (l launch) loginObstacle() string {
	isAuthorization := func(header string) bool { return strings.EqualFold(header, "Authorization") }
	switch {
	case l.disabled:
		return "it is disabled; enable it first"
	case l.problem != "":
		return l.problem
	case l.login.URL == "":
		return `only a server with a "url" has a login; a program takes its keys under "env" in config.yaml`
	case slices.ContainsFunc(slices.Collect(maps.Keys(l.headers)), isAuthorization):
		return `its own "Authorization" header would be sent in place of a login; remove that from config.yaml first`
	default:
		return ""
	}
}

// Callbacks answers the browsers that come back from a login, and passes all other requests to next.
func (h *Host) Callbacks(next http.Handler) http.Handler { return h.logins.Callbacks(next) }

// FinishLogin does what [Host.Callbacks] does, for a browser that could not reach it. address is where that browser ended.
func (h *Host) FinishLogin(ctx context.Context, address string) error {
	parsed, err := url.Parse(strings.TrimSpace(address))
	if err != nil || !parsed.Query().Has("state") {
		return errors.New(`that is not the address at which a login ends, which holds "state="`)
	}
	_, err = h.logins.Finish(ctx, parsed.Query())
	return err
}

// Logout forgets a server's tokens, has its provider revoke them, and ends the connection that used them.
func (h *Host) Logout(ctx context.Context, name string) (oauth.Farewell, error) {
	s, err := h.Server(name)
	if err != nil {
		return oauth.Farewell{}, err
	}
	settings := s.currentLaunch().login
	settings.Server = name // also for an entry that has since lost its url
	farewell, err := h.logins.Logout(ctx, settings)
	if err == nil && farewell.WasSignedIn {
		err = h.Restart(name)
	}
	return farewell, err
}
