// Package brain talks to the models that answer: the local one, remote APIs and programs alike.
package brain

import (
	"context"
	"encoding/json"

	"perch/internal/llm"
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

type (
	Role    = llm.Role
	Message = llm.Message
	Replay  = llm.Replay
	Call    = llm.Call
	Tool    = llm.Tool
	Image   = llm.Image
)

const (
	User      = llm.User
	Assistant = llm.Assistant
	ToolRole  = llm.ToolRole
)

var (
	NewImage   = llm.NewImage
	ErrNoImage = llm.ErrNoImage
)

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
