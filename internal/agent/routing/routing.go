// Package routing makes brains of the backends in config.yaml: by role, with their fallbacks.
package routing

import (
	"cmp"
	"context"
	"os"
	"slices"
	"time"

	"perch/internal/agent"
	"perch/internal/agent/brain"
	"perch/internal/config"
	"perch/internal/home"
	"perch/internal/proc"
)

// defaultPatience bounds a backend's silence. A model on a CPU may read a prompt for minutes.
const defaultPatience = 10 * time.Minute

// Options are what a router needs of the daemon.
type Options struct {
	Home home.Home
	// Settings returns the settings as they are now.
	Settings func() (*config.Config, error)
	// Local makes the local model ready, and tells notify of a wait.
	Local func(ctx context.Context, cfg *config.Config, notify func(string)) (agent.Mind, error)
	// Conceal cuts the servers' keys from a result that has passed no gate.
	Conceal func(string) string
}

// Router implements [agent.Router]. A home has one at a time.
type Router struct{ options Options }

// New returns a router. It removes the files of turns that a crash cut short.
func New(options Options) *Router {
	r := &Router{options}
	_ = os.RemoveAll(r.scratch())
	return r
}

func (r *Router) scratch() string { return r.options.Home.State("turns") }

// Plan implements [agent.Router]. It holds no brain that neither the settings nor the person named.
func (r *Router) Plan(role, target string) (agent.Plan, error) {
	cfg, err := r.options.Settings()
	if err != nil {
		return agent.Plan{}, err
	}
	first := cmp.Or(target, cfg.LLM.Target(role))
	if _, err := cfg.LLM.ChatRoute(first); err != nil && target != "" {
		return agent.Plan{}, err // a slip of the person's, which no fallback should hide
	}
	plan := agent.Plan{MaxSteps: cfg.LLM.MaxSteps}
	for _, target := range append([]string{first}, cfg.LLM.Fallbacks...) {
		next := r.candidate(cfg, target)
		if !slices.ContainsFunc(plan.Brains, func(c agent.Candidate) bool { return c.Name == next.Name }) {
			plan.Brains = append(plan.Brains, next)
		}
	}
	if own := cfg.LLM.Target(config.SummarizerRole); own != "" {
		plan.Summarizer = new(r.candidate(cfg, own))
	}
	if own := cfg.LLM.Target(config.SamplingRole); own != "" {
		plan.Sampler = new(r.candidate(cfg, own))
	}
	return plan, nil
}

func (r *Router) candidate(cfg *config.Config, target string) agent.Candidate {
	route, err := cfg.LLM.ChatRoute(target)
	return agent.Candidate{Name: cmp.Or(route.String(), target), Open: func(ctx context.Context, notify func(string)) (agent.Mind, error) {
		switch {
		case err != nil:
			return agent.Mind{}, err
		case route.IsLocal():
			return r.options.Local(ctx, cfg, notify)
		}
		return r.open(cfg, route)
	}}
}

func (r *Router) open(cfg *config.Config, route config.Route) (mind agent.Mind, err error) {
	mind = agent.Mind{Name: route.String(), Context: route.Backend.Context}
	if route.Backend.HTTP != "" {
		mind.Brain, err = service(cfg, route)
		return mind, err
	}
	program, err := r.program(cfg, route)
	claude := brain.Claude{Program: program, Effort: route.Backend.Reasoning}
	switch {
	case route.Backend.Kind() != config.ClaudeKind:
		mind.Brain, mind.Reach = brain.Command{Program: program}, agent.TextOnly
	case route.Backend.Handoff == config.HandoffDirect:
		claude.Conceal = r.options.Conceal
		mind.Brain, mind.Reach, mind.NeverCuts = claude, agent.Ungated, true
	default:
		mind.Brain, mind.Reach, mind.NeverCuts = claude, agent.Gated, true
	}
	return mind, err
}

// api is a brain behind a URL.
type api interface {
	brain.Brain
	Models(context.Context) ([]string, error)
}

func service(cfg *config.Config, route config.Route) (api, error) {
	backend := route.Backend
	endpoint := brain.Endpoint{
		Name: route.Name, Model: route.Model, Reasoning: backend.Reasoning, MaxTokens: backend.MaxTokens,
		Patience: cmp.Or(backend.Timeout, defaultPatience),
	}
	var err error
	endpoint.URL, endpoint.Secrets, err = cfg.Secrets.Expand(backend.HTTP)
	if err == nil && backend.APIKeyEnv != "" {
		endpoint.Key, err = cfg.Secrets.Lookup(backend.APIKeyEnv)
	}
	if backend.Kind() == config.AnthropicKind {
		return brain.Anthropic{Endpoint: endpoint}, err
	}
	return brain.OpenAI{Endpoint: endpoint}, err
}

// program gives a command the base environment, its own env, and the one key that its api_key_env names.
func (r *Router) program(cfg *config.Config, route config.Route) (brain.Program, error) {
	backend := route.Backend
	program := brain.Program{
		Name: route.Name, Template: backend.Command, Model: route.Model, Scratch: r.scratch(), Patience: cmp.Or(backend.Timeout, defaultPatience),
	}
	base, err := config.ChildEnv(r.options.Home)
	if err != nil {
		return program, err
	}
	own, keyName := proc.Env{}, backend.APIKeyEnv
	if backend.Kind() == config.ClaudeKind {
		own = proc.Inherit("CLAUDE_CONFIG_DIR", "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "ANTHROPIC_BASE_URL")
		keyName = "ANTHROPIC_API_KEY"
	}
	if backend.APIKeyEnv != "" {
		if own[keyName], err = cfg.Secrets.Lookup(backend.APIKeyEnv); err != nil {
			return program, err
		}
		program.Secrets = []string{own[keyName]}
	}
	for name, value := range backend.Env {
		var used []string
		if own[name], used, err = cfg.Secrets.Expand(value); err != nil {
			return program, err
		}
		program.Secrets = append(program.Secrets, used...)
	}
	program.Env = base.With(own)
	return program, nil
}
