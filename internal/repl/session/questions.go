package session

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"perch/internal/mcp/wire"
	"perch/internal/repl/python"
)

// questions are those that wait for a reply.
type questions struct {
	lastID int
	ours   map[int]chan message
	theirs map[int]question
}

type question struct {
	withdraw context.CancelFunc
	// code is the argument of that name, in a call of a tool.
	code string
}

func (s *Session) take(m message) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if reply, open := s.questions.ours[m.ID]; open && m.Op == "reply" {
		delete(s.questions.ours, m.ID)
		reply <- m
	} else if asked, open := s.questions.theirs[m.ID]; open && m.Op == "withdraw" {
		asked.withdraw()
	} else if m.Op == "fail" {
		s.refusal = m.Error
	}
}

// put sends a question, under the lock. The function that it returns waits for the reply, without the lock.
func (s *Session) put(m message) func(context.Context) (json.RawMessage, error) {
	s.questions.lastID++
	m.ID = s.questions.lastID
	replies := make(chan message, 1)
	s.questions.ours[m.ID] = replies
	s.send(m)
	return func(ctx context.Context) (json.RawMessage, error) {
		select {
		case reply := <-replies:
			if reply.Error != "" {
				return nil, errors.New(reply.Error)
			}
			return reply.Result, nil
		case <-s.lifetime.Done():
			return nil, context.Cause(s.lifetime)
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}

// ask has a thread of the extension answer, whatever the main one is doing.
func (s *Session) ask(ctx context.Context, what string, details, result any) error {
	if _, err := s.Python(ctx); err != nil {
		return err
	}
	s.mu.Lock()
	reply := s.put(message{Op: "ask", What: what, Details: wire.Encode(details)})
	s.mu.Unlock()
	raw, err := reply(ctx)
	if err != nil {
		return err
	}
	return json.Unmarshal(raw, result)
}

// Docs returns a page of documentation: "packages", or the "package", "class", "method" or "function" of these names.
func (s *Session) Docs(ctx context.Context, scheme, kind string, names []string) (page string, err error) {
	err = s.ask(ctx, "docs", map[string]any{"scheme": scheme, "kind": kind, "names": append([]string{}, names...)}, &page)
	return page, err
}

// answer works on a question of the extension's, once the events before it have taken effect.
func (s *Session) answer(m message, after int) {
	ctx, withdraw := context.WithCancel(s.lifetime)
	s.mu.Lock()
	s.questions.theirs[m.ID] = question{withdraw, wire.ObjectOf(m.Details).Inner("arguments").Text("code")}
	s.mu.Unlock()
	go func() {
		defer withdraw()
		reply := message{Op: "reply", ID: m.ID}
		err := s.mu.Await(ctx, func() bool { return s.applied >= after })
		if err == nil {
			reply.Result, err = s.resultOf(ctx, m)
		}
		if err != nil {
			reply.Error = err.Error()
		}
		s.mu.Lock()
		delete(s.questions.theirs, m.ID)
		s.mu.Unlock()
		s.send(reply)
	}()
}

func (s *Session) resultOf(ctx context.Context, m message) (json.RawMessage, error) {
	switch m.What {
	case "tools":
		return s.useTools(ctx, m.Details)
	case "suspend":
		s.child.Suspend()
		return nil, nil
	case "supply":
		folder, err := python.Supply(ctx, s.options.Python, s.options.Runtime, func(note string) { s.screen.note(s.options.Log, note) })
		return wire.Encode(folder), err
	default:
		return nil, fmt.Errorf("perch knows no question %q", m.What)
	}
}
