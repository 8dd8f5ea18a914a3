// Package brain talks to the models that answer: the local one and remote ones alike.
package brain

import (
	"context"
	"encoding/json"
	"errors"
)

// Brain continues conversations.
type Brain interface {
	// Respond streams the next message of the assistant to emit, and returns it
	// whole. With an error it returns what had come until then.
	Respond(ctx context.Context, request Request, emit func(Delta)) (Reply, error)
}

// ErrTooLong reports a request that exceeds the model's context.
var ErrTooLong = errors.New("the conversation is too long for the model's context")

// Request is a conversation, and the tools on offer.
type Request struct {
	System   string
	Messages []Message
	Tools    []Tool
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
	Role      Role   `json:"role"`
	Text      string `json:"text"`
	Reasoning string `json:"reasoning,omitempty"`
	Calls     []Call `json:"calls,omitempty"`
	// CallID and IsError belong to a tool's result.
	CallID  string `json:"call_id,omitempty"`
	IsError bool   `json:"is_error,omitempty"`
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
type Delta struct{ Text, Reasoning string }

// Reply is the assistant's message, and how it ended.
type Reply struct {
	Message
	// CutOff says that it ran into the limit of its length.
	CutOff bool
	// PromptTokens is how much of the request the model says that it read, or zero.
	PromptTokens int
}
