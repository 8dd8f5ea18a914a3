package config

import (
	"fmt"
	"slices"
	"strings"
)

// Search tunes the search for tools.
type Search struct {
	// Embeddings is "local", the default, "off", or the "backend:model" of an endpoint.
	Embeddings string `yaml:"embeddings"`
}

func (s *Search) validate() error {
	s.Embeddings = strings.TrimSpace(s.Embeddings)
	if _, model, _ := strings.Cut(s.Embeddings, ":"); model == "" && !s.IsLocal() && !s.IsOff() {
		return fmt.Errorf("search.embeddings is %q; use local, off, or BACKEND:MODEL with a backend of llm.backends", s.Embeddings)
	}
	return nil
}

// IsLocal reports whether the embedding model is the one on this machine.
func (s Search) IsLocal() bool {
	return s.Embeddings == "" || strings.EqualFold(s.Embeddings, LocalBackend)
}

// IsOff reports whether search is to be lexical only.
func (s Search) IsOff() bool {
	return slices.Contains([]string{"off", "none", "no", "false"}, strings.ToLower(s.Embeddings))
}
