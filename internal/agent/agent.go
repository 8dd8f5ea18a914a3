// Package agent runs turns: it gives a brain the conversation and the tools,
// runs the calls that it makes, and keeps the history.
package agent

import (
	"context"
	"crypto/rand"
	"errors"
	"strings"
	"sync"

	"perch/internal/agent/brain"
	"perch/internal/agent/history"
)

// Tools is what a turn needs of the tools' host.
type Tools interface {
	// List returns the tools on offer. It tells notify of a wait, and of a server that is left out.
	List(ctx context.Context, notify func(string)) ([]brain.Tool, error)
	// Call runs a tool, and returns what the brain is to see, even of a failure.
	// ask is nil when there is nobody to ask.
	Call(ctx context.Context, caller string, call brain.Call, ask Asker) (text string, failed bool)
}

// Asker gets the person's consent to a call. mayRemember says whether "always" is on offer.
type Asker func(ctx context.Context, mayRemember bool) (Decision, error)

// Decision is the person's answer about one call.
type Decision struct {
	Allow  bool   `json:"allow"`
	Always bool   `json:"always,omitempty"`
	Reason string `json:"reason,omitempty"`
}

// Mind is a brain that is ready to answer.
type Mind struct {
	brain.Brain
	Name string
	// Context is its size in tokens, or zero if that is unknown.
	Context int
	// NeverCuts says that it refuses a prompt that is too long. Others may drop its start without a word.
	NeverCuts bool
}

// Router returns the brain for a "backend:model", or the usual one for "". It
// tells notify of a wait.
type Router func(ctx context.Context, target string, notify func(string)) (Mind, error)

// Consent says who approves a turn's calls.
type Consent string

// The kinds of consent. With none, a call that needs approval is refused.
const (
	AskPerson  Consent = "ask"
	ApproveAll Consent = "yes"
)

// Request asks for a turn.
type Request struct {
	// ChatID is the chat to go on with. Without it, Continue takes the latest; else a new one begins.
	ChatID   string  `json:"chat_id,omitempty"`
	Continue bool    `json:"continue,omitempty"`
	Prompt   string  `json:"prompt"`
	Brain    string  `json:"brain,omitempty"`
	Consent  Consent `json:"consent,omitempty"`
}

// Agent runs the turns of a home's chats, one at a time for each chat.
type Agent struct {
	history *history.Store
	tools   Tools
	route   Router

	mu      sync.Mutex
	running map[string]*Turn // by chat
	closed  bool
	turns   sync.WaitGroup
}

// New returns an agent.
func New(store *history.Store, tools Tools, route Router) *Agent {
	return &Agent{history: store, tools: tools, route: route, running: map[string]*Turn{}}
}

// Start saves the prompt, and runs its turn in the background. caller names the
// front end, for the audit record.
func (a *Agent) Start(ctx context.Context, caller string, request Request) (*Turn, error) {
	if strings.TrimSpace(request.Prompt) == "" {
		return nil, errors.New("the message is empty")
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.closed {
		return nil, errors.New("perch is shutting down")
	}
	chatID, earlier, err := a.openChat(ctx, request)
	if err != nil {
		return nil, err
	}
	if a.running[chatID] != nil {
		return nil, errors.New("this chat is still answering; wait for it, or stop it")
	}
	prompt := brain.Message{Role: brain.User, Text: request.Prompt}
	if err := a.history.Append(ctx, chatID, prompt); err != nil {
		return nil, err
	}
	lifetime, stop := context.WithCancel(context.WithoutCancel(ctx))
	turn := &Turn{ChatID: chatID, earlier: earlier, stop: stop}
	turn.publish(Event{Type: Prompted, ChatID: chatID, Text: request.Prompt})
	a.running[chatID] = turn
	run := &run{Agent: a, turn: turn, caller: caller, request: request, messages: append(replayable(earlier), prompt)}
	a.turns.Go(func() {
		defer stop()
		last := run.toEnd(lifetime)
		// Whoever sees the last event can start the next turn.
		a.mu.Lock()
		delete(a.running, chatID)
		a.mu.Unlock()
		turn.publish(last)
	})
	return turn, nil
}

func (a *Agent) openChat(ctx context.Context, request Request) (chatID string, earlier []brain.Message, err error) {
	if chatID = request.ChatID; chatID == "" && request.Continue {
		latest, err := a.history.Recent(ctx, 1)
		if err != nil {
			return "", nil, err
		}
		if len(latest) == 0 {
			return "", nil, errors.New("there is no chat to continue; leave out --continue")
		}
		chatID = latest[0].ID
	}
	if chatID == "" {
		return strings.ToLower(rand.Text()[:16]), nil, nil
	}
	earlier, err = a.history.Messages(ctx, chatID)
	return chatID, earlier, err
}

// Running returns the turn that a chat is in, or nil.
func (a *Agent) Running(chatID string) *Turn {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.running[chatID]
}

// Open returns a chat's finished turns as events, and the turn that it is in, if any.
func (a *Agent) Open(ctx context.Context, chatID string) (past []Event, running *Turn, err error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if turn := a.running[chatID]; turn != nil {
		return replay(turn.earlier), turn, nil
	}
	messages, err := a.history.Messages(ctx, chatID)
	return replay(messages), nil, err
}

// Busy reports whether any turn is running.
func (a *Agent) Busy() bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return len(a.running) > 0
}

// Close stops every turn, and waits until they are saved.
func (a *Agent) Close() {
	a.mu.Lock()
	a.closed = true
	for _, turn := range a.running {
		turn.Stop()
	}
	a.mu.Unlock()
	a.turns.Wait()
}
