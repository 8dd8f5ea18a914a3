package search

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	kit "perch/internal/testkit"
)

// model takes a tenth of a second for a request.
type model struct {
	texts, padding  atomic.Int32
	broken, hanging atomic.Bool
}

func (m *model) embed(ctx context.Context, texts []string) (vectors [][]float32, err error) {
	if time.Sleep(100 * time.Millisecond); m.hanging.Load() {
		<-ctx.Done()
	}
	if m.broken.Load() {
		return nil, errors.New("out of order")
	}
	for _, text := range texts {
		m.texts.Add(1)
		vectors = append(vectors, append(kit.Meaning(text), make([]float32, m.padding.Load())...))
	}
	return vectors, ctx.Err()
}

func toolsWithAForecast(count int) []Doc {
	docs := []Doc{{Server: "sky", Name: "forecast"}}
	for i := 1; i < count; i++ {
		docs = append(docs, Doc{Server: "desk", Name: fmt.Sprint("note", i)})
	}
	return docs
}

func newIndex(t *testing.T, embedder Embedder, docs []Doc) *Index {
	x := New()
	t.Cleanup(x.Close)
	x.SetEmbedder(embedder)
	x.Update(docs)
	return x
}

func expectByMeaning(t *testing.T, x *Index, query string) {
	t.Helper()
	if got := x.Search(t.Context(), query, 1); got.Note != "" || len(got.Docs) != 1 || got.Docs[0].Name != "forecast" {
		t.Fatalf("%q found %+v", query, got)
	}
}

func expectByWords(t *testing.T, x *Index, why string) {
	t.Helper()
	began, got := time.Now(), x.Search(t.Context(), "forecast rain", 1)
	if kit.Contains(t, got.Note, "lexical only", why); len(got.Docs) != 1 || time.Since(began) > embedTimeout {
		t.Fatalf("found %+v after %v", got, time.Since(began))
	}
}

func TestOnlyWhatStandsOutIsAClearMatch(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		x := newIndex(t, Embedder{Model: "m", Embed: new(model).embed}, toolsWithAForecast(100))
		kit.Must(t, x.Await(t.Context()))
		for query, want := range map[string]int{"umbrella": 1, "note7": 1, "good morning": 0} {
			got := x.Search(t.Context(), query, 5)
			if len(got.Docs) == 0 || slices.Contains(got.Clear[:want], false) || slices.Contains(got.Clear[want:], true) {
				t.Errorf("%q found %+v, want %d clear matches", query, got, want)
			}
		}
	})
}

func TestASearchWaitsForAFewToolsButNotForMany(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var m model
		x := newIndex(t, Embedder{Model: "m", Embed: m.embed}, toolsWithAForecast(batchSize))
		if time.Sleep(time.Hour); m.texts.Load() > 0 {
			t.Error("the model was asked before any search")
		}
		expectByMeaning(t, x, "umbrella")
		x.Update(toolsWithAForecast(100))
		expectByWords(t, x, "0 of 100 tools done")
		kit.Must(t, x.Await(t.Context()))
		expectByMeaning(t, x, "umbrella")
		if got := x.Search(t.Context(), "note7", 1).Docs; got[0].Name != "note7" {
			t.Errorf("a tool's own name found %v", got)
		}
		x.SetEmbedder(Embedder{Model: "m", Embed: m.embed, MinTools: 101, Absent: "not worth it"})
		expectByWords(t, x, "not worth it")
	})
}

func TestOnlyToolsThatChangedAreEmbeddedAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		file, docs := filepath.Join(t.TempDir(), "vectors.json"), toolsWithAForecast(20)
		expect := func(name string, docs []Doc, want int32) {
			t.Helper()
			var m model
			x := newIndex(t, Embedder{Model: name, Embed: m.embed, CacheFile: file}, docs)
			if kit.Must(t, x.Await(t.Context())); m.texts.Load() != want {
				t.Errorf("%d texts were embedded, want %d", m.texts.Load(), want)
			}
			expectByMeaning(t, x, "umbrella")
		}
		expect("m", docs, 40)
		expect("m", docs, 0)
		changed := slices.Clone(docs)
		changed[3].Description = "Now with a description."
		expect("m", changed, 2)
		expect("m", docs, 0)
		expect("another", docs, 40)

		kit.Write(t, file, `{"version":1,"vectors":[{`)
		expect("m", docs, 40)
		const newer = `{"version":2}`
		kit.Write(t, file, newer)
		if expect("m", docs, 40); kit.Read(file) != newer {
			t.Error("the file of a newer perch was changed")
		}
	})
}

func TestAFaultyModelLeavesSearchLexicalUntilItMends(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var m model
		x := newIndex(t, Embedder{Model: "m", Embed: m.embed}, toolsWithAForecast(5))
		m.broken.Store(true)
		kit.Fails(t, x.Await(t.Context()), "out of order")
		m.broken.Store(false)
		expectByWords(t, x, "failed: out of order")
		time.Sleep(retryAfter + time.Second)
		expectByMeaning(t, x, "umbrella")

		m.hanging.Store(true)
		expectByWords(t, x, "did not answer in time")
		m.hanging.Store(false)

		m.padding.Store(4) // another model under the same name
		kit.Must(t, x.Await(t.Context(), "rain"))
		expectByMeaning(t, x, "rain")
	})
}

func TestIndexingGivesWayToAChatUnlessSomeoneWaitsForIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var m model
		x := newIndex(t, Embedder{Model: "m", Embed: m.embed, Busy: func() bool { return true }}, toolsWithAForecast(50))
		expectByWords(t, x, "still being built")
		time.Sleep(time.Minute)
		if missing, total := x.Progress(); missing != 50 || total != 50 {
			t.Errorf("%d of %d are missing", missing, total)
		}
		kit.Must(t, x.Await(t.Context()))
		expectByMeaning(t, x, "umbrella")
	})
}
