package search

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
	// A clear match has clearShare of the best one's score, and lies clearLead deviations above what chance gives.
	clearShare, clearLead = 0.6, 0.7
)

// rank orders the docs that match, and says of each doc whether it does so clearly. meaning holds their similarities to the query, or is nil.
func (l *lexicon) rank(query string, r request, meaning []float32) (order []int, isClear []bool) {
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

	isClear = standOut(undiscounted, meaning != nil)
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
		for _, i := range called {
			isClear[i] = true
		}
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
			best := slices.MinFunc(able, func(a, b int) int { return cmp.Compare(undiscounted[b], undiscounted[a]) })
			place(best)
			isClear[best] = true
		}
	}
	place(matches...)
	return order, isClear
}

// standOut says of each score whether it is that of a clear match. By meaning something always comes
// first: the best of n standard scores that are mere chance is about the root of 2 ln n.
func standOut(scores []float32, byMeaning bool) []bool {
	var bar float64
	if byMeaning {
		bar = math.Sqrt(2*math.Log(float64(len(scores)))) + clearLead
	}
	for _, score := range scores {
		bar = max(bar, clearShare*float64(score))
	}
	isClear := make([]bool, len(scores))
	for i, score := range scores {
		isClear[i] = float64(score) >= bar
	}
	return isClear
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
