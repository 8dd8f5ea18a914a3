// Package chat is the one form that a request to the local model takes between
// the APIs of the front and the engines.
package chat

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
)

// Model answers requests.
type Model interface {
	// Chat passes the answer to emit piece by piece. A request that the model
	// cannot take fails with an [*Error] before any piece.
	Chat(ctx context.Context, request Request, emit func(Delta)) (Outcome, error)
}

// The roles of a message.
const (
	System    = "system"
	User      = "user"
	Assistant = "assistant"
	ToolRole  = "tool"
)

// Request is a conversation to be continued.
type Request struct {
	Messages []Message
	Tools    []Tool
	// MustCall demands that the answer is a call of one of Tools.
	MustCall bool
	// Schema, if set, is a JSON schema that the answer's text obeys.
	Schema    json.RawMessage
	MaxTokens int
	Stop      []string
	// NoThinking asks a reasoning model to answer at once.
	NoThinking bool
	Sampling
}

// Sampling holds the settings that both engines and all APIs name alike.
type Sampling struct {
	Temperature      *float64 `json:"temperature,omitempty"`
	TopP             *float64 `json:"top_p,omitempty"`
	TopK             *int     `json:"top_k,omitempty"`
	MinP             *float64 `json:"min_p,omitempty"`
	Seed             *int64   `json:"seed,omitempty"`
	PresencePenalty  *float64 `json:"presence_penalty,omitempty"`
	FrequencyPenalty *float64 `json:"frequency_penalty,omitempty"`
	RepeatPenalty    *float64 `json:"repeat_penalty,omitempty"`
}

// Message is one turn of a conversation.
type Message struct {
	Role      string
	Text      string
	Reasoning string
	Images    []Image
	Calls     []Call
	// CallID is the call that a tool's message answers.
	CallID string
}

// Followed returns the one turn that m and next, of the same speaker, make.
func (m Message) Followed(next Message) Message {
	if m.Text != "" && next.Text != "" {
		m.Text += "\n\n"
	}
	m.Text += next.Text
	m.Reasoning += next.Reasoning
	m.Images = slices.Concat(m.Images, next.Images)
	m.Calls = slices.Concat(m.Calls, next.Calls)
	return m
}

// Image is a picture in a message.
type Image struct {
	MediaType string
	Base64    string
}

// Tool is a function that the model may call.
type Tool struct {
	Name        string          `json:"name"`
	Description string          `json:"description"`
	Parameters  json.RawMessage `json:"parameters"`
}

// Call is the model's call of a tool.
type Call struct {
	ID   string
	Name string
	// Arguments is a JSON object, unless the answer was cut off.
	Arguments string
}

// NewID returns a fresh id with a prefix such as "call_".
func NewID(prefix string) string { return prefix + rand.Text()[:20] }

// CalledTool returns the name of the tool that the call with this id called.
func (r Request) CalledTool(callID string) (name string) {
	for _, message := range r.Messages {
		for _, call := range message.Calls {
			if call.ID == callID {
				name = call.Name
			}
		}
	}
	return name
}

// Delta is a piece of an answer. One field is set; a call comes whole.
type Delta struct {
	Text      string
	Reasoning string
	Call      *Call
}

// Outcome says how an answer ended, and what it cost.
type Outcome struct {
	// CutOff says that the answer ran into MaxTokens or the end of the context.
	CutOff          bool
	PromptTokens    int
	AnswerTokens    int
	TokensPerSecond float64
	// CachedTokens are those of the prompt that were not read again, if the engine says.
	CachedTokens int
}

// ContextExceeded is the code of an [Error] for a prompt that is too long.
const ContextExceeded = "context_length_exceeded"

// Error is a failure with the HTTP status that a client should see.
type Error struct {
	Status  int
	Code    string
	Message string
}

func (e *Error) Error() string { return e.Message }

// Invalid returns the [Error] for a request that is at fault.
func Invalid(format string, args ...any) error {
	return &Error{Status: http.StatusBadRequest, Message: fmt.Sprintf(format, args...)}
}

// TooLong returns the [Error] for a prompt that exceeds a context of so many tokens.
func TooLong(context int) error {
	return &Error{Status: http.StatusBadRequest, Code: ContextExceeded, Message: fmt.Sprintf(
		"the prompt is too long for the model's context of %d tokens; shorten it or start a new chat, or raise local.context in config.yaml", context)}
}
