package oauth

import (
	"slices"
	"strings"
)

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
