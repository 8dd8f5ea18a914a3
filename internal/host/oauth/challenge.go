package oauth

import (
	"cmp"
	"net/http"
	"slices"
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
				c.scope, c.problem = c.scope.with(parseScopes(each.Params["scope"])), cmp.Or(c.problem, each.Params["error"])
			}
		}
	}
	return c
}

// scopes is a set, in the order in which it grew.
type scopes []string

func parseScopes(text string) scopes { return scopes(nil).with(strings.Fields(text)) }

func (s scopes) with(more scopes) scopes {
	union := slices.Clone(s)
	for _, scope := range more {
		if !slices.Contains(union, scope) {
			union = append(union, scope)
		}
	}
	return union
}

func (s scopes) without(others scopes) scopes {
	return slices.DeleteFunc(slices.Clone(s), func(scope string) bool { return slices.Contains(others, scope) })
}

func (s scopes) String() string { return strings.Join(s, " ") }
