// Package llmtest helps to test with and against [llm.Model]: [Fake] is a model
// that a test scripts, and [Contract] is what every real one must pass.
package llmtest

import (
	"context"
	"sync"

	"perch/internal/llm"
)

// Fake is a model whose replies come from a function. It records its requests.
type Fake struct {
	Is    llm.Profile
	Reply func(ctx context.Context, request llm.Request, emit func(llm.Event)) (llm.Reply, error)

	mu       sync.Mutex
	requests []llm.Request
}

// Saying returns a model that answers every request with text.
func Saying(text string) *Fake {
	return &Fake{Is: llm.Profile{Name: "fake"}, Reply: func(_ context.Context, _ llm.Request, emit func(llm.Event)) (llm.Reply, error) {
		emit(llm.Event{Text: text})
		return llm.Reply{Message: llm.Message{Role: llm.Assistant, Text: text}}, nil
	}}
}

// Open returns the model, for those who take a function that opens one.
func (f *Fake) Open(context.Context) (llm.Model, error) { return f, nil }

// Profile implements [llm.Model].
func (f *Fake) Profile() llm.Profile { return f.Is }

// Chat implements [llm.Model].
func (f *Fake) Chat(ctx context.Context, request llm.Request, emit func(llm.Event)) (llm.Reply, error) {
	f.mu.Lock()
	f.requests = append(f.requests, request)
	f.mu.Unlock()
	return f.Reply(ctx, request, emit)
}

// Requests returns those that the model has got, in order.
func (f *Fake) Requests() []llm.Request {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.requests
}
