package agent

import (
	"context"
	"encoding/json"

	"perch/internal/agent/brain"
)

// Tools is what a turn needs of the tools' host.
type Tools interface {
	// List returns what is on offer, in a steady order. It tells notify of a wait.
	List(ctx context.Context, notify func(string)) (Offer, error)
	// Search returns at most limit tools, the best match first.
	Search(ctx context.Context, query string, limit int) ([]Match, error)
	// Call runs a tool through the gate. A failure of any kind is a result, which the brain is to see.
	Call(ctx context.Context, name string, arguments json.RawMessage, caller Caller) Result
	// Read returns the contents of a server's resource.
	Read(ctx context.Context, server, uri string) (Result, error)
	// Conceal cuts the servers' keys from a result that a brain has fetched itself.
	Conceal(text string) string
	// Lend returns the servers as entries of an --mcp-config, by name, which hold until revoke.
	// A call that passes the gate has the caller that callerOf gives for its tool's name.
	Lend(ctx context.Context, handoff Handoff, callerOf func(name string) Caller) (entries map[string]json.RawMessage, revoke func(), err error)
}

// Handoff says what a brain that calls the servers itself is lent.
type Handoff string

// The kinds of handoff.
const (
	// EachGated is an entry for each server, which leads through the gate.
	EachGated Handoff = "gated"
	// EachDirect is the servers themselves.
	EachDirect Handoff = "direct"
	// SearchOnly is the one entry [SearchEntry], with search_tools and call_tool, which leads through the gate.
	SearchOnly Handoff = "search"
)

// SearchEntry is the name of the entry that stands for all servers.
const SearchEntry = "perch"

// Offer is the tools that a brain may call, and their servers.
type Offer struct {
	Tools []Tool
	// Instructions are what servers say of themselves, by their names.
	Instructions map[string]string
	// Absences say which servers are left out, and why.
	Absences []string
}

// Tool is a hosted tool.
type Tool struct {
	brain.Tool
	// Server and Own are the names of its server, and of the tool there.
	Server, Own string
	// AtGateway is its name in what [SearchEntry] finds.
	AtGateway string
	ReadOnly  bool
}

// Match is a tool that a search found.
type Match struct {
	Name string
	// Clear says that it stands out, and is not merely the least bad.
	Clear bool
}

// Result is what a tool returned.
type Result struct {
	// Text says all that Structured does.
	Text       string
	IsError    bool
	Images     [][]byte
	Structured json.RawMessage
}

// Caller is who makes a call. Ask, Elicit and Sample are nil when there is nobody to ask.
type Caller struct {
	// Name is for the audit record.
	Name string
	// Party is the same for all calls of one chat, so that a server's question finds its way there.
	Party    string
	Ask      func(context.Context, Approval) (Decision, error)
	Progress func(Progress)
	// Screen, if set, sees a lent call before the gate does, and may refuse it.
	Screen func(tool string, arguments json.RawMessage) error
	// Elicit and Sample take the params of a server's request, and return its result.
	Elicit, Sample func(ctx context.Context, params json.RawMessage) (json.RawMessage, error)
}

// Approval asks for the person's consent to a call.
type Approval struct {
	// Name and Arguments are the call's as the gate has them. They are another tool's when a Python cell calls that.
	Name      string
	Arguments json.RawMessage
	// MayRemember says whether "always" is on offer.
	MayRemember bool
	// Caution is what the person should know before they allow it, if anything.
	Caution string
}

// Progress is a server's word on a running call. Total is zero if it is unknown.
type Progress struct {
	Done    float64 `json:"done"`
	Total   float64 `json:"total,omitempty"`
	Message string  `json:"message,omitempty"`
}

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
	// EntryName, for a brain that calls the servers itself, is a server's name among those that [Tools.Lend] returns.
	EntryName func(server string) string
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
