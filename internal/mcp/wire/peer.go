package wire

import (
	"context"
	"encoding/json"
)

// Peer is the client for whom perch sends a request to a server. All its fields are optional.
type Peer struct {
	// ID is the same for all calls of one client. Without it, each call is a client of its own.
	ID string
	// Notify gets the call's progress and log messages. It must not block.
	Notify func(method string, params json.RawMessage)
	// Answer gets the questions that the call leads to.
	Answer Answerer
	// LogLevel is the least severe of the log messages that the client wants.
	LogLevel string
	// Capabilities marks a modern client. A modern server is told of these in
	// place of perch's, and its "input_required" is returned and not answered.
	Capabilities json.RawMessage
}

// Answerer answers a server's request: an elicitation, a sampling, or for the roots.
type Answerer func(ctx context.Context, method string, params json.RawMessage) (json.RawMessage, error)
