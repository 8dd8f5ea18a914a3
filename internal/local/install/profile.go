package install

import (
	"os"
	"slices"

	"perch/internal/local/catalog"
	"perch/internal/local/gguf"
	"perch/internal/local/hub"
)

// Profile says how the installed model is to be prompted. It is worked out and not stored,
// so that a model which an earlier release installed has one too.
func (r *Record) Profile() catalog.Profile {
	// A bad catalog is reported by an install, and bad weights by the engine.
	models, _ := catalog.Load()
	header, _ := gguf.ReadFile(r.Weights[0])
	return models.ProfileOf(r.Traits.Name, header, r.generationConfig())
}

// generationConfig returns the file of that name which came with a checkpoint. Any other in the folder may be another model's.
func (r *Record) generationConfig() []byte {
	const name = "generation_config.json"
	if r.ModelDir == "" {
		return nil
	}
	dir, err := openModelDir(r.ModelDir)
	if err != nil || dir.Model != r.Model || !slices.ContainsFunc(dir.Weights, func(file hub.File) bool { return file.Path == name }) {
		return nil
	}
	config, _ := os.ReadFile(dir.path(name))
	return config
}
