//go:build real

package embedding

import (
	"math"
	"strings"
	"testing"

	"perch/internal/home"
	"perch/internal/local/install"
	kit "perch/internal/testkit"
)

// TestTheRealModelInBothOfTheStartersEngines gets the model from the hub, as the daemon does.
func TestTheRealModelInBothOfTheStartersEngines(t *testing.T) {
	h := home.Home(t.TempDir())
	kit.Must(t, h.Create())
	kit.Must(t, install.AgreeToEmbedding(h))
	texts := []string{"Will I need an umbrella tomorrow?", "Gets the weather forecast for a city.", "Merges a pull request.", strings.Repeat("查询天气 한글 ", 500)}
	for _, engine := range []string{kit.Cached(t, "ollama", "bin", "ollama"), kit.Cached(t, "llama.cpp", "bin", "llama-server")} {
		t.Setenv("PERCH_ENGINE", engine)
		kit.Must(t, install.FetchEmbedding(t.Context(), h, Unattended{}))
		runner := NewRunner(h)
		vectors, err := runner.Embed(t.Context(), texts)
		runner.Close()
		kit.Must(t, err)
		// The publisher's weights give these, whatever runs them.
		for i, want := range []float64{1, 0.311, 0.026} {
			if got := cosine(vectors[0], vectors[i]); len(vectors[i]) != 384 || math.Abs(got-want) > 0.01 {
				t.Errorf("%s: the likeness of %q is %.3f, want %.3f", engine, texts[i], got, want)
			}
		}
	}
}

func cosine(a, b []float32) float64 {
	var ab, aa, bb float64
	for i := range a {
		ab, aa, bb = ab+float64(a[i]*b[i]), aa+float64(a[i]*a[i]), bb+float64(b[i]*b[i])
	}
	return ab / math.Sqrt(aa*bb)
}
