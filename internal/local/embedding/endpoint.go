package embedding

import (
	"fmt"

	"perch/internal/config"
	"perch/internal/llm/openai"
	"perch/internal/llm/remote"
)

// EndpointOf resolves search.embeddings, which is to be a "backend:model".
func EndpointOf(cfg *config.Config) (openai.Client, error) {
	route, err := cfg.LLM.ChatRoute(cfg.Search.Embeddings)
	if err == nil && route.Backend.Kind() != config.OpenAIKind || route.IsLocal() {
		err = fmt.Errorf("the backend %s has no embeddings API; name one with an OpenAI-compatible URL, or write local", route.Name)
	}
	e := remote.Endpoint{Name: route.Name, Noun: "backend", Model: route.Model, Timeout: answerTimeout}
	if err == nil {
		e.URL, e.Secrets, err = cfg.Secrets.Expand(route.Backend.HTTP)
	}
	if err == nil && route.Backend.APIKeyEnv != "" {
		e.Key, err = cfg.Secrets.Lookup(route.Backend.APIKeyEnv)
	}
	if err != nil {
		return openai.Client{}, fmt.Errorf("search.embeddings in config.yaml: %w", err)
	}
	return openai.Client{Endpoint: e}, nil
}
