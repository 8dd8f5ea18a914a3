package agent

import (
	"context"
	"crypto/sha256"
	"fmt"

	"perch/internal/agent/brain"
	"perch/internal/llm"
)

// Warm has a brain read the beginning that every turn's prompt will have, before
// anyone waits for it. It leaves alone one that has read it, and may have a whole chat in its cache.
func (a *Agent) Warm(ctx context.Context, mind Mind) error {
	offer, err := a.tools.List(ctx, func(string) {})
	if err != nil || len(offer.Tools) == 0 {
		return err
	}
	kit := a.newToolkit(mind, offer)
	messages := append(kit.opening(), llm.Message{Role: llm.User, Text: "Hello"})
	request := brain.Request{System: kit.system(), Tools: kit.offered(false), Messages: messages, MaxTokens: 1}
	if a.noteBeginning(mind, request) {
		_, err = mind.Respond(ctx, request, func(brain.Delta) {})
	}
	return err
}

// Cool says that the brains have lost what they had read.
func (a *Agent) Cool() { a.beginnings.Clear() }

// noteBeginning records that a brain is to read a request, and reports whether its beginning is new to it.
func (a *Agent) noteBeginning(mind Mind, request brain.Request) (isNew bool) {
	sum := sha256.Sum256(fmt.Appendf(nil, "%s %s", request.System, request.Tools))
	last, _ := a.beginnings.Swap(mind.Name, sum)
	return last != sum
}
