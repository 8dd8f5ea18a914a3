package install

import (
	"perch/internal/local/catalog"
	"perch/internal/local/gguf"
)

// Profile says how the installed model is to be prompted. It is worked out and not stored,
// so that a model which an earlier release installed has one too.
func (r *Record) Profile() catalog.Profile {
	// A bad catalog is reported by an install, and bad weights by the engine.
	models, _ := catalog.Load()
	header, _ := gguf.ReadFile(r.Weights[0])
	return models.ProfileOf(r.Traits.Name, header)
}
