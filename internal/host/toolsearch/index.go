// Package toolsearch finds the tools that a request needs, by its words and by its meaning.
package toolsearch

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync"
)

// Ranking is the result of a search.
type Ranking struct {
	// Docs are the matches, best first.
	Docs []Doc
	// Note says why the ranking is only lexical, if it is.
	Note string
}

// Embedder turns texts into vectors that lie close together when the texts mean the same.
type Embedder interface {
	// Model identifies the vectors' space.
	Model() string
	// Embed returns a vector for each text.
	Embed(ctx context.Context, texts []string) ([][]float32, error)
}

// Index searches a changing set of tools. It is safe for concurrent use.
type Index struct {
	mu       sync.Mutex
	docs     []Doc
	lexicon  func() *lexicon
	embedder Embedder
}

// New returns an empty index.
func New() *Index { return &Index{lexicon: func() *lexicon { return newLexicon(nil) }} }

// Update replaces the tools, and keeps docs. It returns at once: the next search does the work.
func (x *Index) Update(docs []Doc) {
	x.mu.Lock()
	defer x.mu.Unlock()
	if !slices.EqualFunc(docs, x.docs, Doc.equal) {
		x.docs, x.lexicon = docs, sync.OnceValue(func() *lexicon { return newLexicon(docs) })
	}
}

// SetEmbedder sets what ranks by meaning.
func (x *Index) SetEmbedder(embedder Embedder) {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.embedder = embedder
}

// Await returns once a search would give its best ranking.
func (x *Index) Await(ctx context.Context) error {
	x.mu.Lock()
	build := x.lexicon
	x.mu.Unlock()
	build()
	return context.Cause(ctx)
}

// Search returns at most limit tools for query. A tool that query names comes first.
func (x *Index) Search(_ context.Context, query string, limit int) Ranking {
	x.mu.Lock()
	docs, build := x.docs, x.lexicon
	x.mu.Unlock()
	scores, name := build().scores(query), squash(query)
	var order []int
	for i, doc := range docs {
		if doc.Name == strings.TrimSpace(query) {
			scores[i] += 2000
		} else if own := squash(doc.Name); name != "" && (name == own || strings.TrimPrefix(name, "mcp") == squash(doc.Server)+own) {
			scores[i] += 1000
		}
		if scores[i] > 0 {
			order = append(order, i)
		}
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(scores[b], scores[a]) })
	ranking := Ranking{Note: "Search is by words alone: there is no embedding model."}
	for _, i := range order[:max(0, min(limit, len(order)))] {
		ranking.Docs = append(ranking.Docs, docs[i])
	}
	return ranking
}
