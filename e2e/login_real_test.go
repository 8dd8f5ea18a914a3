//go:build real

package e2e

import (
	"testing"

	kit "perch/internal/testkit"
)

func TestALoginAtOIDCProvider(t *testing.T) {
	t.Parallel()
	provider := kit.NewOIDC(t)
	liveThroughALogin(t, provider.URL, provider.Revoke)
}
