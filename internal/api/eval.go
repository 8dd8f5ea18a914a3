package api

import "perch/internal/agent/eval"

// Evaluate scores brains. It stops when the client leaves, and keeps what is done.
var Evaluate = Stream[Evaluation, Evaluating]{"/v1/eval"}

// Evaluation asks for scores.
type Evaluation struct {
	eval.Request
	// FromHistory takes at most Limit of the person's past turns, in place of the request's set.
	FromHistory bool `json:"from_history"`
	Limit       int  `json:"limit"`
	// Python is the executable for the table cases, and Sandboxed says that it must be confined.
	Python    string `json:"python"`
	Sandboxed bool   `json:"sandboxed"`
}

// Evaluating is news of a run. The last has Over, with Reports or an Error.
type Evaluating struct {
	eval.Progress
	Over    bool          `json:"over,omitempty"`
	Reports []eval.Report `json:"reports,omitempty"`
	Error   string        `json:"error,omitempty"`
}
