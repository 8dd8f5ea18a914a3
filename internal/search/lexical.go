package search

import (
	"math"
	"strings"
)

// maxField bounds the bytes that are indexed of one text. A tool's purpose is usually at its start.
const maxField = 4096

// BM25's usual constants, k1 and b.
const (
	saturation = 1.2
	lengthBias = 0.75
)

// fields are the parts of a tool, each with the weight of a word in it.
var fields = [...]struct {
	weight float32
	text   func(Doc) string
}{
	{3, func(d Doc) string { return d.Name }},
	{2, func(d Doc) string { return d.Server }},
	{1, func(d Doc) string { return d.Description }},
	{0.5, func(d Doc) string { return d.About }},
	{0.5, Doc.arguments},
}

type posting struct {
	doc   int32
	score float32
}

// lexicalIndex ranks by BM25F. Each posting holds its final score, so a search only adds.
type lexicalIndex struct {
	docs     []Doc
	names    map[string][]int
	postings map[string][]posting
}

func newLexicalIndex(docs []Doc) *lexicalIndex {
	l, stems := &lexicalIndex{docs: docs, names: map[string][]int{}, postings: map[string][]posting{}}, stemmer{}
	analysed := map[string][]string{} // a cache, since a server's name and instructions repeat in each of its tools
	terms := make([][len(fields)][]string, len(docs))
	var meanLength [len(fields)]float32
	for i, doc := range docs {
		if name := nameKey(doc.Name); name != "" {
			for _, key := range []string{name, nameKey(doc.Server) + name} {
				l.names[key] = append(l.names[key], i)
			}
		}
		for f, field := range fields {
			text := clip(field.text(doc), maxField)
			found, known := analysed[text]
			if !known {
				stems.terms(text, func(term string) { found = append(found, term) })
				analysed[text] = found
			}
			terms[i][f] = found
			meanLength[f] += float32(len(found)) / float32(len(docs))
		}
	}
	frequency := map[string]float32{}
	for i := range docs {
		for f, found := range terms[i] {
			for _, term := range found {
				frequency[term] += fields[f].weight / (1 - lengthBias + lengthBias*float32(len(found))/meanLength[f])
			}
		}
		for term, count := range frequency {
			l.postings[term] = append(l.postings[term], posting{int32(i), count / (saturation + count)})
		}
		clear(frequency)
	}
	for _, postings := range l.postings {
		idf := float32(math.Log(1 + (float64(len(docs)-len(postings))+0.5)/(float64(len(postings))+0.5)))
		for i := range postings {
			postings[i].score *= idf
		}
	}
	return l
}

// scores gives each doc's BM25F score for text, which is 0 if they share no term.
func (l *lexicalIndex) scores(text string) []float32 {
	scores := make([]float32, len(l.docs))
	for _, term := range termsOf(text) {
		for _, p := range l.postings[term] {
			scores[p.doc] += p.score
		}
	}
	return scores
}

// bestWithAll returns the best doc among those that have every word of text, or -1.
func (l *lexicalIndex) bestWithAll(text string) int {
	terms, scores, held := termsOf(text), l.scores(text), make([]int, len(l.docs))
	best := -1
	for _, term := range terms {
		for _, p := range l.postings[term] {
			held[p.doc]++
			if held[p.doc] == len(terms) && (best < 0 || scores[p.doc] > scores[best]) {
				best = int(p.doc)
			}
		}
	}
	return best
}

// named returns the docs that have a name, in any spelling, and with or without their server's name before it.
func (l *lexicalIndex) named(name string) []int {
	key := nameKey(name)
	if found := l.names[key]; len(found) > 0 {
		return found
	}
	return l.names[strings.TrimPrefix(key, "mcp")]
}
