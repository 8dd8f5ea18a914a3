package prompt

import (
	"cmp"
	"math"
	"slices"
	"strings"
	"unicode"
)

// addKeywords gives each entry the words that set it apart from the others, the most telling first.
// In a few tokens they say more than the start of its description, which is much the same everywhere.
func addKeywords(entries []entry) {
	weights, spread := make([]map[string]float64, len(entries)), map[string]float64{}
	for i := range entries {
		e := &entries[i]
		weights[i] = map[string]float64{}
		count := func(text string, weight float64) {
			for _, word := range wordsOf(text) {
				if weights[i][word] == 0 {
					spread[word]++
					e.keywords = append(e.keywords, word)
				}
				weights[i][word] += weight
			}
		}
		count(strings.Join(e.toolNames, " "), 3)
		count(e.about, 1)
	}
	for i := range entries {
		for word, weight := range weights[i] {
			weights[i][word] = math.Log1p(weight) * math.Log(float64(len(entries)+1)/spread[word])
		}
		e, name := &entries[i], strings.ToLower(entries[i].server)
		e.keywords = slices.DeleteFunc(e.keywords, func(word string) bool {
			return strings.Contains(name, word) || spread[word] > max(3, float64(len(entries))/6)
		})
		slices.SortStableFunc(e.keywords, func(a, b string) int { return cmp.Compare(weights[i][b], weights[i][a]) })
	}
}

// wordsOf splits prose and identifiers alike. It leaves out what is too short to tell anything, or too long to be a word.
func wordsOf(text string) []string {
	var spaced strings.Builder
	var last rune
	for _, r := range text {
		if unicode.IsUpper(r) && unicode.IsLower(last) {
			spaced.WriteByte(' ')
		}
		spaced.WriteRune(unicode.ToLower(r))
		last = r
	}
	words := strings.FieldsFunc(spaced.String(), func(r rune) bool { return !unicode.IsLetter(r) })
	return slices.DeleteFunc(words, func(word string) bool { return len(word) < 3 || len(word) > 18 })
}
