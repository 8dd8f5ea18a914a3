// Package search finds the tools that a request needs, by its words and by its meaning.
package search

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"perch/internal/watch"
)

// patience is how long a search waits for the embedding model: enough for its engine to start.
const patience = 2 * time.Second

// Ranking is the result of a search.
type Ranking struct {
	// Docs are the matches, best first.
	Docs []Doc
	// Clear says of each whether it stands out, and is not merely the least bad.
	Clear []bool
	// Note says why the ranking is only lexical, if it is.
	Note string
}

// Embedder is a model that gives texts of like meaning like vectors.
type Embedder struct {
	// Model identifies the space of the vectors.
	Model string
	// Embed returns a vector for each text. If it is nil there is no model, and Absent says why.
	Embed  func(ctx context.Context, texts []string) ([][]float32, error)
	Absent string
	// MinTools is the fewest tools that are worth the model. With fewer, it counts as absent.
	MinTools int
	// CacheFile, if set, keeps the tools' vectors.
	CacheFile string
	// Busy, if set, reports that indexing would slow down something more urgent.
	Busy func() bool
}

// Index searches a changing set of tools. It does no work until it is needed,
// and is safe for concurrent use.
type Index struct {
	state    watch.Monitor
	docs     []Doc
	lexicon  func() *lexicon
	embedder Embedder
	// build is that of docs and embedder, once it has begun.
	build, lastBuild *build
	// width is the size of the model's latest vectors, if it has given any.
	width int
	// queries holds the vectors of recent requests.
	queries map[string][]float32
	waiters int
	closed  bool
}

// New returns an empty index, which ranks by words alone.
func New() *Index {
	return &Index{
		lexicon:  func() *lexicon { return newLexicon(nil) },
		embedder: Embedder{Absent: "there is no embedding model"},
		queries:  map[string][]float32{},
	}
}

// Update replaces the tools, and keeps docs. It returns at once.
func (x *Index) Update(docs []Doc) {
	x.state.Change(func() {
		if !slices.EqualFunc(docs, x.docs, Doc.equal) {
			x.docs, x.lexicon = docs, sync.OnceValue(func() *lexicon { return newLexicon(docs) })
			x.dropBuild()
		}
	})
}

// SetEmbedder sets what ranks by meaning. The vectors stay if the model does.
func (x *Index) SetEmbedder(embedder Embedder) {
	x.state.Change(func() {
		if x.closed {
			return
		}
		if embedder.Model != x.embedder.Model || embedder.Embed == nil {
			x.dropBuild()
			x.width, x.queries = 0, map[string][]float32{}
		}
		x.embedder = embedder
	})
}

// Close ends the indexing, and caches what it has done. Later searches are by words alone.
func (x *Index) Close() {
	var last *build
	x.state.Change(func() {
		x.dropBuild()
		x.embedder, x.closed, last = Embedder{Absent: "perch is shutting down"}, true, x.lastBuild
	})
	if last != nil {
		<-last.done
	}
}

// Progress tells how many of the tools are known to lack their vector still.
func (x *Index) Progress() (missing, total int) {
	x.state.Look(func() {
		total = len(x.docs)
		if x.build != nil && !x.build.over() {
			missing = x.build.missing
		}
	})
	return missing, total
}

// Await returns once the index is built, and a search for any of queries needs no
// more of the model. If that has failed before, it is tried again. The error is
// the model's or ctx's; without a model there is none.
func (x *Index) Await(ctx context.Context, queries ...string) error {
	x.state.Change(func() {
		x.waiters++
		if x.build != nil && x.build.err != nil {
			x.dropBuild()
		}
	})
	defer x.state.Change(func() { x.waiters-- })
	always := func(*build) bool { return true }
	view, err := x.await(ctx, always)
	for _, query := range queries {
		if err == nil && view.vectors != nil {
			_, err = x.compare(ctx, view, readRequest(query))
		}
	}
	if errors.Is(err, errResized) {
		x.state.Change(x.dropBuild)
		view, err = x.await(ctx, always)
	}
	view.lexicon()
	return err
}

// Search returns at most limit tools for query. A tool that query names comes first.
// It waits two seconds at most for the embedding model, and else ranks by words alone.
func (x *Index) Search(ctx context.Context, query string, limit int) Ranking {
	soon, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	r := readRequest(query)
	view, err := x.await(soon, func(b *build) bool { return b.missing <= batchSize })
	var meaning []float32
	if view.vectors != nil {
		meaning, err = x.compare(soon, view, r)
	}
	var ranking Ranking
	if why := view.excuse(err, soon.Err() != nil); why != "" {
		ranking.Note = "Search is lexical only: " + why + "."
	}
	lexicon := view.lexicon()
	order, isClear := lexicon.rank(query, r, meaning)
	for _, i := range order[:max(0, min(limit, len(order)))] {
		ranking.Docs = append(ranking.Docs, lexicon.docs[i])
		ranking.Clear = append(ranking.Clear, isClear[i])
	}
	return ranking
}

// view is the index at one moment.
type view struct {
	lexicon        func() *lexicon
	embedder       Embedder
	vectors        []vector // nil unless every doc has one
	missing, total int
}

// excuse says why meaning has no part in a search, or is "" if it has.
func (v view) excuse(err error, late bool) string {
	switch {
	case v.embedder.Embed == nil:
		return v.embedder.Absent
	case v.missing > 0:
		return fmt.Sprintf("the index is still being built, with %d of %d tools done", v.total-v.missing, v.total)
	case err != nil && late:
		return "the embedding model did not answer in time"
	case err != nil:
		return "the embedding model failed: " + err.Error()
	default:
		return ""
	}
}

// await waits for the tools' vectors, as long as that is worth it.
func (x *Index) await(ctx context.Context, worthIt func(*build) bool) (v view, err error) {
	waitErr := x.state.Await(ctx, func() bool {
		v = view{lexicon: x.lexicon, embedder: x.embedder, total: len(x.docs)}
		if len(x.docs) < x.embedder.MinTools {
			v.embedder.Embed = nil
		}
		if v.embedder.Embed == nil || len(x.docs) == 0 {
			return true
		}
		if x.build != nil && x.build.err != nil && time.Since(x.build.ended) > retryAfter {
			x.dropBuild()
		}
		b := x.currentBuild()
		if v.vectors, err = b.vectors, b.err; !b.over() {
			v.missing = b.missing
		}
		return b.over() || !worthIt(b)
	})
	return v, errors.Join(waitErr, err)
}

// compare gives each doc's similarity to a request, or nil for one without words.
func (x *Index) compare(ctx context.Context, v view, r request) ([]float32, error) {
	const maxQueries = 64
	text := r.passage()
	if text == "" {
		return nil, nil
	}
	key := v.embedder.Model + "\n" + text
	var query []float32
	x.state.Look(func() { query = x.queries[key] })
	if query == nil {
		vectors, err := x.embed(ctx, v.embedder, []string{text})
		if err != nil {
			return nil, err
		}
		query = vectors[0]
	}
	fits := len(query) == len(v.vectors[0].Values)
	x.state.Change(func() {
		if !fits || len(x.queries) >= maxQueries {
			clear(x.queries)
		}
		if fits {
			x.queries[key] = query
		} else {
			x.dropBuild()
		}
	})
	if !fits {
		return nil, errResized
	}
	return similarities(v.vectors, query), nil
}
