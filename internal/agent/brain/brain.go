// Package brain talks to the models that answer: the local one, remote APIs and programs alike.
package brain

import (
	"context"
	"encoding/json"
)

// Brain continues conversations.
type Brain interface {
	// Respond streams the next message of the assistant to emit, and returns it
	// whole. With an error it returns the text that had come until then, and no calls.
	Respond(ctx context.Context, request Request, emit func(Delta)) (Reply, error)
}

// Request is a conversation, and the tools on offer. Every call in it has its result.
type Request struct {
	System   string
	Messages []Message
	Tools    []Tool
	// NoCalls demands an answer in words, and leaves the tools, which are cached, in place.
	NoCalls bool
	// Servers are MCP servers by name, as entries of an --mcp-config, for a brain that calls tools itself.
	Servers map[string]json.RawMessage

	// The rest are wishes, which a program cannot be told.
	MaxTokens   int
	Temperature *float64
	Stop        []string
}

// Role says who wrote a message.
type Role string

// The roles.
const (
	User      Role = "user"
	Assistant Role = "assistant"
	ToolRole  Role = "tool"
)

// Message is part of a conversation. Its JSON is stored in the history.
type Message struct {
	Role      Role    `json:"role"`
	Text      string  `json:"text"`
	Images    []Image `json:"images,omitempty"`
	Reasoning string  `json:"reasoning,omitempty"`
	Calls     []Call  `json:"calls,omitempty"`
	Replay    *Replay `json:"replay,omitempty"`
	// CallID and IsError belong to a tool's result.
	CallID  string `json:"call_id,omitempty"`
	IsError bool   `json:"is_error,omitempty"`
}

// Replay is what a provider wants back with its own message, and no other may get.
type Replay struct {
	// To is the backend and the model that wrote the message.
	To string `json:"to"`
	// ReasoningField is the field in which the reasoning came.
	ReasoningField string `json:"reasoning_field,omitempty"`
	// Blocks are signed or encrypted reasoning.
	Blocks []json.RawMessage `json:"blocks,omitempty"`
	// Calls are signatures, in the order of the calls.
	Calls []json.RawMessage `json:"calls,omitempty"`
}

// replayTo returns what a message holds for a backend's model, which may be nothing.
func (m Message) replayTo(origin string) Replay {
	if m.Replay == nil || m.Replay.To != origin {
		return Replay{}
	}
	return *m.Replay
}

// Call is a brain's call of a tool.
type Call struct {
	ID   string `json:"id"`
	Name string `json:"name"`
	// Arguments is meant to be a JSON object, but is as the model wrote it.
	Arguments string `json:"arguments"`
}

// Tool is offered to a brain.
type Tool struct {
	Name, Description string
	Schema            json.RawMessage
}

// Delta is a piece of a reply.
type Delta struct {
	Text, Reasoning string
	// Wait tells the person what the reply waits for, and Notice of a fault that does not end it.
	Wait, Notice string
	// Step is a whole message on the way to the reply, from a brain that calls
	// tools itself: its text so far with a call, or a call's result.
	Step *Message
}

// Reply is the assistant's message, and how it ended.
type Reply struct {
	Message
	// CutOff says that it ran into the limit of its length.
	CutOff bool
	Usage  Usage
}

// Usage is what a reply cost, in tokens, as far as the model says.
type Usage struct {
	// PromptTokens includes CachedTokens, which did not have to be read again.
	PromptTokens int `json:"prompt_tokens"`
	CachedTokens int `json:"cached_tokens"`
	AnswerTokens int `json:"answer_tokens"`
}
