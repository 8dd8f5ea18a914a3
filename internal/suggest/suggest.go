// Package suggest finds what a mistyped name was meant to be.
package suggest

import "strings"

// Nearest returns the candidate that takes the fewest edits to reach from
// typed, ignoring case; the first of them on a tie, and "" if there is none.
func Nearest(typed string, candidates []string) string {
	nearest, least := "", 0
	for i, candidate := range candidates {
		if d := distance(strings.ToLower(typed), strings.ToLower(candidate)); i == 0 || d < least {
			nearest, least = candidate, d
		}
	}
	return nearest
}

// distance is Levenshtein's, over bytes.
func distance(a, b string) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0] = i + 1
		for j := range len(b) {
			if a[i] != b[j] {
				diagonal++
			}
			diagonal, row[j+1] = row[j+1], min(diagonal, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}
