//go:build real

package oauth_test

import (
	"testing"

	kit "perch/internal/testkit"
)

func TestWithOIDCProvider(t *testing.T) {
	provider := kit.NewOIDC(t)
	s := newSession(t, provider.Protected)
	s.expectNeedsLogin("whoami")
	kit.Must(t, s.login())
	s.restarted().expectWorks()
	for range 2 { // each time with the token that the last refresh rotated in
		provider.Revoke(false)
		s.expectWorks()
	}

	s.expectNeedsLogin("write", `"write"`)
	kit.Must(t, s.login())
	reply, err := s.call("write")
	kit.Must(t, err)
	kit.Contains(t, reply, "read write")

	provider.Revoke(true)
	s.expectNeedsLogin("whoami", "invalid_grant")
	s.settings.Scope = "openid offline_access read"
	kit.Must(t, s.login())
	s.age(0)
	s.expectWorks()

	copied := kit.Read(s.file())
	result, err := s.Logout(t.Context(), s.settings)
	kit.Must(t, err)
	expect(t, "revoked", result.Revoked, true)
	kit.Write(t, s.file(), copied)
	s.expectNeedsLogin("whoami", "invalid_grant")
}
