// Package suggest finds what a mistyped name was meant to be.
package suggest

import (
	"strings"

	"github.com/agnivade/levenshtein"
)

// Nearest returns the candidate that is the fewest edits away from typed, ignoring
// letter case. The first one wins a tie. Without candidates it returns "".
func Nearest(typed string, candidates []string) string {
	nearest, least := "", 0
	for i, candidate := range candidates {
		distance := levenshtein.ComputeDistance(strings.ToLower(typed), strings.ToLower(candidate))
		if i == 0 || distance < least {
			nearest, least = candidate, distance
		}
	}
	return nearest
}
