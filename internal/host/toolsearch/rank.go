package toolsearch

import (
	"cmp"
	"math"
	"slices"
	"strings"
)

const (
	// wordWeight puts BM25 on the scale of the standard scores of meaning: one
	// rare word in a tool's name then counts about as much as two deviations.
	wordWeight = 0.5
	// sameServer discounts each further tool of a server, so that near ties go to another.
	sameServer = 0.95
	// topicalPlaces are kept for a request's topic. The tools for its chores follow.
	topicalPlaces = 3
)

// rank orders the docs that match. meaning holds their similarities to the query, or is nil.
func (l *lexicon) rank(query string, r request, meaning []float32) []int {
	scores := l.scores(r.topic)
	var matches []int
	standardize(meaning)
	for i, byWords := range scores {
		matched := byWords > 0
		if meaning != nil {
			scores[i], matched = max(meaning[i]+wordWeight*byWords, 0), matched || meaning[i] >= 0
		}
		if matched {
			matches = append(matches, i)
		}
	}
	bestFirst := func(a, b int) int { return cmp.Or(cmp.Compare(scores[b], scores[a]), a-b) }
	slices.SortFunc(matches, bestFirst)
	undiscounted, ahead := slices.Clone(scores), map[string]float64{}
	for _, i := range matches {
		scores[i] *= float32(math.Pow(sameServer, ahead[l.docs[i].Server]))
		ahead[l.docs[i].Server]++
	}
	slices.SortFunc(matches, bestFirst)

	var order []int
	placed := make([]bool, len(l.docs))
	place := func(docs ...int) {
		for _, i := range docs {
			if !placed[i] {
				order, placed[i] = append(order, i), true
			}
		}
	}
	for _, name := range append([]string{clip(strings.TrimSpace(query), maxRequest)}, r.names...) {
		called := slices.SortedFunc(slices.Values(l.called(name)), bestFirst)
		place(slices.DeleteFunc(slices.Clone(called), func(i int) bool { return l.docs[i].Name != name })...)
		place(called...)
	}
	place(matches[:min(topicalPlaces, len(matches))]...)
	for _, wordings := range r.chores() {
		var able []int
		for _, wording := range wordings {
			if i := l.bestWithAll(wording); i >= 0 {
				able = append(able, i)
			}
		}
		if len(able) > 0 {
			place(slices.MinFunc(able, func(a, b int) int { return cmp.Compare(undiscounted[b], undiscounted[a]) }))
		}
	}
	place(matches...)
	return order
}

// standardize turns values into deviations from their mean, which mean the same for every model.
func standardize(values []float32) {
	var sum, squares float64
	for _, v := range values {
		sum, squares = sum+float64(v), squares+float64(v)*float64(v)
	}
	mean := sum / float64(len(values))
	deviation := math.Sqrt(max(squares/float64(len(values))-mean*mean, 1e-12))
	for i, v := range values {
		values[i] = float32((float64(v) - mean) / deviation)
	}
}
