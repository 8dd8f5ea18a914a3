package agent

import (
	"context"

	"perch/internal/config"
	"perch/internal/llm"
)

// Router says which models answer.
type Router interface {
	// Plan reads the settings for one turn of a role. target, if set, is the "backend:model" that the person chose.
	Plan(role, target string) (Plan, error)
}

// Plan is the models of a turn.
type Plan struct {
	// Brains are the one that is to answer, and then its fallbacks.
	Brains []Candidate
	// Summarizer and Sampler are nil if the model that answers is to do their work too.
	Summarizer, Sampler *Candidate
	// MaxSteps bounds the replies with calls.
	MaxSteps int
}

// Candidate is a model that may turn out to be unavailable.
type Candidate struct {
	Name string
	// Open makes it ready, and tells notify if that takes a while.
	Open func(ctx context.Context, notify func(string)) (llm.Model, error)
}

// openOr opens the candidate, or returns fallback if there is none.
func (c *Candidate) openOr(ctx context.Context, fallback llm.Model, notify func(string)) (llm.Model, error) {
	if c == nil {
		return fallback, nil
	}
	return c.Open(ctx, notify)
}

// Sampler opens the model that answers a server's sampling outside any turn.
func (a *Agent) Sampler(ctx context.Context) (llm.Model, error) {
	plan, err := a.router.Plan(config.SamplingRole, "")
	if err != nil {
		return nil, err
	}
	return plan.Brains[0].Open(ctx, func(string) {})
}
