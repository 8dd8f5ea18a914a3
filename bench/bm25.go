//go:build linux

package main

import (
	"cmp"
	"math"
	"slices"
	"strings"
	"unicode"

	"perch/internal/search"
)

// searcher returns the first five tools for a query.
type searcher func(query string) []search.Doc

// plainBM25 is the textbook baseline, over server name, tool name and description.
func plainBM25(docs []search.Doc) searcher {
	const k1, b = 1.2, 0.75
	words := func(text string) []string {
		return strings.FieldsFunc(strings.ToLower(text), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
	}
	counts, lengths, mean := map[string]map[int]float64{}, make([]float64, len(docs)), 0.0
	for i, doc := range docs {
		for _, word := range words(doc.Server + " " + doc.Name + " " + doc.Description) {
			if counts[word] == nil {
				counts[word] = map[int]float64{}
			}
			counts[word][i]++
			lengths[i]++
		}
		mean += lengths[i] / float64(len(docs))
	}
	return func(query string) (best []search.Doc) {
		scores, order := make([]float64, len(docs)), make([]int, len(docs))
		for _, word := range words(query) {
			holders := float64(len(counts[word]))
			rarity := math.Log(1 + (float64(len(docs))-holders+0.5)/(holders+0.5))
			for i, count := range counts[word] {
				scores[i] += rarity * count * (k1 + 1) / (count + k1*(1-b+b*lengths[i]/mean))
			}
		}
		for i := range order {
			order[i] = i
		}
		slices.SortFunc(order, func(x, y int) int { return cmp.Or(cmp.Compare(scores[y], scores[x]), x-y) })
		for _, i := range order[:min(5, len(order))] {
			best = append(best, docs[i])
		}
		return best
	}
}
