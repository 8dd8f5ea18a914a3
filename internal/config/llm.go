package config

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// LLM says which brain answers.
type LLM struct {
	// Routing maps a role to "backend:model".
	Routing  map[string]string  `yaml:"routing"`
	Aliases  map[string]string  `yaml:"aliases"`
	Backends map[string]Backend `yaml:"backends"`
}

// Backend is a place where models run.
type Backend struct {
	// HTTP is a base URL, or the full URL of /chat/completions.
	HTTP string `yaml:"http"`
	// Format is the API that HTTP speaks: "openai", the default, or "anthropic".
	Format    string `yaml:"format"`
	APIKeyEnv string `yaml:"api_key_env"`
	// Context is the models' context in tokens, or zero if unknown.
	Context int `yaml:"context"`
	// Command is a program to run; a backend written as a list is this alone.
	Command []string `yaml:"command,shorthand"`
}

func (b *Backend) validate() error {
	b.Format = strings.ToLower(b.Format)
	switch {
	case (b.HTTP == "") == (len(b.Command) == 0):
		return errors.New(`a backend needs either "http" or "command"`)
	case b.Format != "" && b.Format != "openai" && b.Format != "anthropic":
		return fmt.Errorf("format %q is unknown; use openai or anthropic", b.Format)
	}
	return nil
}

// Route is a model on a backend.
type Route struct {
	Name    string // of the backend
	Backend Backend
	Model   string
}

// IsLocal reports whether the route leads to the local model.
func (r Route) IsLocal() bool { return r.Name == LocalBackend }

func (r Route) String() string {
	if r.Model == "" {
		return r.Name
	}
	return r.Name + ":" + r.Model
}

// ChatRoute resolves target, a "backend:model", or the route of chat if target is empty.
func (l LLM) ChatRoute(target string) (Route, error) {
	for role, routed := range l.Routing {
		if strings.EqualFold(role, "chat") {
			target = cmp.Or(target, routed)
		}
	}
	name, model, _ := strings.Cut(cmp.Or(target, LocalBackend), ":")
	model = strings.TrimSpace(model)

	backends := map[string]Backend{"openai": {HTTP: "https://api.openai.com/v1", APIKeyEnv: "OPENAI_API_KEY"}}
	maps.Copy(backends, l.Backends)
	backends[LocalBackend] = Backend{}
	known := slices.Sorted(maps.Keys(backends))
	i := slices.Index(known, name)
	if i < 0 {
		i = slices.IndexFunc(known, func(k string) bool { return strings.EqualFold(k, name) })
	}
	if i < 0 {
		return Route{}, fmt.Errorf("there is no backend %q; use one of %s, or add it under llm.backends in config.yaml",
			name, strings.Join(known, ", "))
	}
	route := Route{Name: known[i], Backend: backends[known[i]], Model: cmp.Or(l.Aliases[model], model)}
	if !route.IsLocal() && model == "" {
		return Route{}, fmt.Errorf("the brain %q names no model; write it as %s:MODEL", name, name)
	}
	return route, nil
}
