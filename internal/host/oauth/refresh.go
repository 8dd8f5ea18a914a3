package oauth

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"time"
)

// Bearer returns an access token for a program that cannot refresh it: one that
// lasts at least for lasting, if the provider gives such. It is empty for a server
// that never had a login, and the error is a [*NeedsLoginError] if its login has lapsed.
func (m *Manager) Bearer(ctx context.Context, s Settings, lasting time.Duration) (string, error) {
	kept, err := m.fresh(ctx, s)
	if g := kept.grantFor(s); err == nil && g != nil && g.RefreshToken != "" && !g.ExpiresAt.IsZero() && time.Until(g.ExpiresAt) < lasting {
		kept, err = m.refreshEarly(ctx, s, kept)
	}
	switch g := kept.grantFor(s); {
	case err != nil:
		return "", err
	case g != nil:
		return g.AccessToken, nil
	case kept.Lapsed != "" || kept.Grant != nil:
		return "", kept.needsLogin(s)
	default:
		return "", nil
	}
}

// fresh returns the server's record, refreshed first if that is due.
func (m *Manager) fresh(ctx context.Context, s Settings) (record, error) {
	kept, err := m.load(s)
	if g := kept.grantFor(s); err != nil || g == nil || !g.due() || g.RefreshToken == "" {
		return kept, err
	}
	return m.refreshEarly(ctx, s, kept)
}

// refreshEarly makes do with the token at hand, while that lasts, if the provider is down.
func (m *Manager) refreshEarly(ctx context.Context, s Settings, kept record) (record, error) {
	renewed, err := m.refresh(ctx, s, kept.Grant)
	if err != nil && !kept.Grant.expired() {
		return kept, nil
	}
	return renewed, err
}

// errSuperseded ends a refresh that someone else has made needless.
var errSuperseded = errors.New("superseded")

// refresh replaces stale, and returns the record as saved: without a grant, if that is dead.
// It runs to its end even if ctx does not, since a rotating token can be used only once.
func (m *Manager) refresh(ctx context.Context, s Settings, stale *grant) (record, error) {
	outcome := m.refreshes.DoChan(s.Server+"\x00"+stale.AccessToken, func() (any, error) {
		ctx := context.WithoutCancel(ctx)
		kept, err := m.update(ctx, s, func(kept *record) error {
			if g := kept.grantFor(s); g == nil || !g.IssuedAt.Equal(stale.IssuedAt) {
				return errSuperseded
			}
			return m.renew(ctx, s, kept)
		})
		if errors.Is(err, errSuperseded) {
			err = nil
		}
		return kept, err
	})
	select {
	case result := <-outcome:
		return result.Val.(record), result.Err
	case <-ctx.Done():
		return record{}, context.Cause(ctx)
	}
}

func (m *Manager) renew(ctx context.Context, s Settings, kept *record) error {
	if kept.Grant.RefreshToken == "" {
		kept.Grant, kept.Lapsed = nil, "its login has expired, and came without a refresh token"
		return nil
	}
	renewed, err := m.requestTokens(ctx, s, *kept.Grant, url.Values{"grant_type": {"refresh_token"}, "refresh_token": {kept.Grant.RefreshToken}})
	refused, _ := errors.AsType[*refusal](err)
	switch {
	case err == nil:
		kept.Grant = &renewed
	case refused == nil || refused.passing():
		return fmt.Errorf("cannot refresh the login: %w; it is kept, so try again later", err)
	case refused.ofClient() && kept.Grant.Client.Configured:
		return fmt.Errorf("cannot refresh the login: %w; check client_id and client_secret in config.yaml", err)
	default:
		if refused.ofClient() {
			kept.Registration = nil
		}
		kept.Grant, kept.Lapsed = nil, fmt.Sprintf("its login has ended (%v)", refused)
	}
	return nil
}

// Farewell is how a logout went.
type Farewell struct {
	// WasSignedIn says that there were tokens to forget.
	WasSignedIn bool `json:"was_signed_in"`
	// Revoked says that the provider was told, and has ended them too.
	Revoked bool `json:"revoked"`
	// Problem says why it was not, if it could have been.
	Problem string `json:"problem,omitempty"`
}

// Logout forgets the server's client and tokens, and asks their provider to revoke them.
func (m *Manager) Logout(ctx context.Context, s Settings) (Farewell, error) {
	m.cancelLogin(s.Server, errors.New("the login was given up by a logout"))
	g, err := m.forget(ctx, s.Server)
	if err != nil || g == nil {
		return Farewell{}, err
	}
	if g.RevocationEndpoint == "" {
		return Farewell{WasSignedIn: true}, nil
	}
	// The refresh token first: most providers end its access tokens with it, and some can revoke no other.
	tokens := []url.Values{{"token": {g.AccessToken}, "token_type_hint": {"access_token"}}}
	if g.RefreshToken != "" {
		tokens = append([]url.Values{{"token": {g.RefreshToken}, "token_type_hint": {"refresh_token"}}}, tokens...)
	}
	for i, form := range tokens {
		if err := m.postForm(ctx, s, g.RevocationEndpoint, g.Client, form, nil); err != nil && i == 0 {
			return Farewell{WasSignedIn: true, Problem: err.Error()}, nil
		}
	}
	return Farewell{WasSignedIn: true, Revoked: true}, nil
}

// forget deletes the server's file, whichever URL it is for, and returns the grant that it held.
func (m *Manager) forget(ctx context.Context, server string) (*grant, error) {
	if _, err := os.Lstat(m.path(server)); errors.Is(err, os.ErrNotExist) {
		return nil, nil
	}
	release, err := m.lock(ctx, server)
	if err != nil {
		return nil, err
	}
	defer release()
	kept, err := m.read(server)
	if err != nil {
		return nil, err
	}
	return kept.Grant, os.RemoveAll(m.path(server))
}

// passing reports whether the refusal says nothing of the grant: a proxy's page, an outage, a rate limit.
func (r *refusal) passing() bool {
	return r.Code == "" && r.status != http.StatusBadRequest && r.status != http.StatusUnauthorized ||
		r.status >= http.StatusInternalServerError && r.Code != "invalid_grant" ||
		r.status == http.StatusTooManyRequests || r.Code == "temporarily_unavailable" || r.Code == "server_error"
}
