package install

import (
	"errors"
	"io/fs"
	"os"
	"path"

	"perch/internal/home"
	"perch/internal/local/engine"
	"perch/internal/proc"
	"perch/internal/statefile"
)

const (
	// EmbeddingRepo has the model that tool search ranks with.
	EmbeddingRepo = "sentence-transformers/all-MiniLM-L6-v2"
	// EmbeddingSize is that of its download.
	EmbeddingSize = "91 MB"

	embeddingVersion = 1
)

// ErrNoEmbedding reports a home without the embedding model, or without an engine for it.
var ErrNoEmbedding = errors.New("the embedding model is not installed; `perch tools index` gets it (" + EmbeddingSize + ")")

// Embedding is state/embedding.json: how to run the embedding model.
type Embedding struct {
	// Agreed says that the user has allowed the download, for whenever search needs it.
	Agreed bool `json:"agreed"`
	// Engine and EnginePath are empty where the chat model's engine serves.
	Engine     engine.Kind `json:"engine,omitempty"`
	EnginePath string      `json:"engine_path,omitempty"`

	Weights     string   `json:"-"`
	Environment proc.Env `json:"-"`
}

func embeddingFile(h home.Home) string { return h.State("embedding.json") }

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func loadEmbeddingIfAny(h home.Home) (Embedding, error) {
	e := Embedding{Weights: h.Runtime("embedding", path.Base(EmbeddingRepo)+".gguf")}
	if err := statefile.Load(embeddingFile(h), embeddingVersion, &e); !errors.Is(err, fs.ErrNotExist) {
		return e, err
	}
	return e, nil
}

// LoadEmbedding returns the embedding model with an engine that is there. If
// either is missing it fails with [ErrNoEmbedding], and still tells what was agreed.
func LoadEmbedding(h home.Home) (Embedding, error) {
	e, err := loadEmbeddingIfAny(h)
	if err != nil {
		return e, err
	}
	if chat, err := loadIfAny(h); err == nil {
		e.Environment = chat.Environment
		if !exists(e.EnginePath) {
			e.Engine, e.EnginePath = chat.Engine, chat.EnginePath
		}
	}
	if !exists(e.Weights) || !exists(e.EnginePath) {
		return e, ErrNoEmbedding
	}
	return e, nil
}

// AgreeToEmbedding records that the embedding model may be downloaded. It downloads nothing.
func AgreeToEmbedding(h home.Home) error {
	e, err := loadEmbeddingIfAny(h)
	if err != nil || e.Agreed {
		return err
	}
	e.Agreed = true
	return statefile.Save(embeddingFile(h), embeddingVersion, e)
}
