package agent

import (
	"context"

	"perch/internal/agent/brain"
	"perch/internal/config"
	"perch/internal/llm"
	"perch/internal/tool"
)

// Tools is what a turn needs of the tools' host.
type Tools = tool.Set

// Router says which brains answer.
type Router interface {
	// Plan reads the settings for one turn of a role. target, if set, is the "backend:model" that the person chose.
	Plan(role, target string) (Plan, error)
}

// Plan is the brains of a turn.
type Plan struct {
	// Brains are the one that is to answer, and then its fallbacks.
	Brains []Candidate
	// Summarizer and Sampler are nil if the brain that answers is to do their work.
	Summarizer, Sampler *Candidate
	// MaxSteps bounds the replies with calls.
	MaxSteps int
}

// Candidate is a brain that may turn out to be absent.
type Candidate struct {
	Name string
	// Open makes it ready, and tells notify of a wait.
	Open func(ctx context.Context, notify func(string)) (Mind, error)
}

// Mind is a brain that is ready to answer.
type Mind struct {
	brain.Brain
	Name string
	// Context is its size in tokens, or zero if that is unknown.
	Context int
	// NeverCuts says that it refuses a prompt that is too long. Others may drop its start without a word.
	NeverCuts bool
	// Slow says that it reads on a CPU, where each thousand tokens take seconds.
	Slow  bool
	Reach Reach
}

// Reach says how a brain gets at tools.
type Reach int

// The kinds of reach.
const (
	// Native brains take the tools' schemas, and return calls.
	Native Reach = iota
	// Described is like Native, but the model reads only one line about each tool.
	Described
	// Gated brains call the servers themselves, through the gate, and Ungated ones directly.
	Gated
	Ungated
	// TextOnly brains call no tools, and see no images.
	TextOnly
)

func (r Reach) returnsCalls() bool { return r == Native || r == Described }

func (r Reach) borrowsServers() bool { return r == Gated || r == Ungated }

// Profile implements [llm.Model].
func (m Mind) Profile() llm.Profile { return llm.Profile{Name: m.Name} }

// Chat implements [llm.Model].
func (m Mind) Chat(ctx context.Context, r llm.Request, _ func(llm.Event)) (llm.Reply, error) {
	reply, err := m.Respond(ctx, brain.Request{System: r.System, Messages: r.Messages, MaxTokens: r.MaxTokens, Temperature: r.Temperature, Stop: r.Stop}, func(brain.Delta) {})
	if reply.CutOff {
		return llm.Reply{Message: reply.Message, Finish: llm.CutOff}, err
	}
	return llm.Reply{Message: reply.Message}, err
}

// Sampler opens the brain of the role sampling.
func (a *Agent) Sampler(ctx context.Context) (llm.Model, error) {
	plan, err := a.router.Plan(config.SamplingRole, "")
	if err != nil {
		return nil, err
	}
	return plan.Brains[0].Open(ctx, func(string) {})
}

type (
	Tool    = tool.Info
	Offer   = tool.Listing
	Result  = tool.Result
	Caller  = tool.Caller
	Handoff = tool.Handoff
)

const (
	EachGated   = tool.EachGated
	EachDirect  = tool.EachDirect
	SearchOnly  = tool.SearchOnly
	SearchEntry = tool.SearchEntry
)
