package oauth

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
)

func TestAChallengeIsReadInEveryFormOfItsHeader(t *testing.T) {
	for header, want := range map[string]string{
		`Bearer`: "||",
		`Bearer scope="read write", resource_metadata="https://a.example/m?x=1,2"`:            "https://a.example/m?x=1,2|read write|",
		`bearer ERROR = insufficient_scope ,, Scope=write`:                                    "|write|insufficient_scope",
		`Bearer error_description="no \"scope=admin\", sorry", error="a\\b\c"`:                `||a\bc`,
		`Basic realm="x", scope="basic", Negotiate YWJj==, Bearer scope="read"`:               "|read|",
		`DPoP resource_metadata="/m", error="use_dpop_nonce", Bearer error="invalid_token"`:   "/m||invalid_token",
		"Bearer scope=\"a\"\nscope=\"stray\"\nBearer scope=\"b a\", resource_metadata=\"/m\"": "/m|a b|",
		`Bearer resource_metadata="/unclosed`:                                                 "||",
	} {
		c := challengeOf(http.Header{"Www-Authenticate": strings.Split(header, "\n")})
		if got := fmt.Sprintf("%s|%s|%s", c.metadataURL, c.scope, c.problem); got != want {
			t.Errorf("%s gave %q, want %q", header, got, want)
		}
	}
}
