package local

import (
	"perch/internal/llm"
	"perch/internal/local/front"
)

// State is whether the model can answer.
type State string

// The states.
const (
	Stopped State = "stopped"
	Loading State = "loading"
	Ready   State = "ready"
)

// The values of [Status.Tools].
const (
	nativeTools   = "native"
	promptedTools = "prompted"
)

// Status describes the running model.
type Status struct {
	State State `json:"state"`
	// Model is the installed model that runs, and ModelID its name in the APIs.
	Model   string `json:"model"`
	ModelID string `json:"model_id"`
	Context int    `json:"context"`
	// TokensPerSecond is the speed of the last answer, whoever asked; zero before the first.
	TokensPerSecond float64 `json:"tokens_per_second"`
	URLs            URLs    `json:"urls"`
	Port            int     `json:"port,omitempty"`
	// PortNote says why the port is not the usual one, if it was taken.
	PortNote string `json:"port_note,omitempty"`
	NeedsKey bool   `json:"needs_key,omitempty"`
	// Tools is "native", or "prompted" where the chat template has no place for them.
	Tools string `json:"tools,omitempty"`
	// CallFormat is the format of prompted tools, if the model was trained on one.
	CallFormat llm.CallFormat `json:"call_format,omitempty"`
	// Reasoning and Sampling apply to a request that sets neither. Reasoning is "off", "on"
	// or an effort, and is empty for a model that cannot think.
	Reasoning string       `json:"reasoning,omitempty"`
	Sampling  llm.Sampling `json:"sampling,omitzero"`
	// Offload is the engine's own word on what is on the GPU.
	Offload string `json:"offload,omitempty"`
	// RPC lists the workers that the model is spread over.
	RPC []string `json:"rpc,omitempty"`
	// Asleep says that a ready model has freed its memory, and will load on the next request.
	Asleep bool `json:"asleep,omitempty"`
	// Next is a model that is loading to take this one's place.
	Next string `json:"next,omitempty"`
	// Error says why the engine last failed, and Restarts how often it was started again.
	Error    string `json:"error,omitempty"`
	Restarts int    `json:"restarts,omitempty"`
}

// URLs are where the model is reached.
type URLs struct {
	// Browser is the dashboard. It holds no secret.
	Browser   string `json:"browser"`
	OpenAI    string `json:"openai_base_url"`
	Anthropic string `json:"anthropic_base_url"`
}

// StoppedStatus is the status of a model that does not run.
func StoppedStatus() Status { return Status{State: Stopped, ModelID: front.ModelID} }
