package eval

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"perch/internal/agent"
	"perch/internal/agent/history"
	"perch/internal/approval"
	"perch/internal/llm"
	"perch/internal/store"
	"perch/internal/tool"
)

// Caller is the name under which a table case's calls are in the audit log.
const Caller = "perch eval"

// keptTokens bounds the prompt and the reply that are stored of a case.
const keptTokens = 8000

// Session is a Python session that serves one case.
type Session struct {
	// Dir is its working folder. Scratch is another, which its code cannot see. Close removes both.
	Dir, Scratch string
	// Tools are what the turn is offered. They refuse whatever is not to run.
	Tools tool.Set
	Close func()
}

// try runs one case. A wrong answer, or a failure of the model, is no error.
func (r *run) try(ctx context.Context, plan agent.Plan, model *recorder, c Case) (trial Trial, err error) {
	trial = Trial{Result: Result{ID: c.ID, Kind: c.Kind}, Wanted: c.wanted()}
	work := func(ctx context.Context) error {
		c.Call.ask(ctx, model, &trial)
		return nil
	}
	if c.Table != nil {
		chat, err := r.openTable(ctx, plan, model, c.Table)
		if err != nil {
			return trial, err
		}
		defer chat.close()
		work = func(ctx context.Context) error { return chat.ask(ctx, c.Table, &trial) }
	}
	if r.request.Timeout > 0 {
		var cancel func()
		ctx, cancel = context.WithTimeout(ctx, r.request.Timeout)
		defer cancel()
	}
	began := time.Now()
	err = work(ctx)
	if trial.Seconds = thousandths(time.Since(began).Seconds()); ctx.Err() != nil {
		trial.Why, err = fmt.Sprintf("it took more than %v; --timeout allows more", r.request.Timeout), nil
	}
	trial.Right, trial.Tokens, trial.Writing = trial.Why == "", model.tokens, model.writing
	trial.Prompt, trial.Reply = llm.Abridge(model.prompt, keptTokens), llm.Abridge(strings.TrimSpace(trial.Reply), keptTokens)
	return trial, err
}

// ask sends the case's one request, and runs none of the calls.
func (c *CallCase) ask(ctx context.Context, model llm.Model, trial *Trial) {
	reply, err := model.Chat(ctx, llm.Request{System: c.System, Messages: c.Messages, Tools: c.Tools}, llm.Discard)
	type madeCall struct {
		Name      string `json:"name"`
		Arguments any    `json:"arguments"`
	}
	got := []madeCall{}
	trial.Reply = reply.Text
	for _, call := range reply.Calls {
		made := madeCall{call.Name, cmp.Or(strings.TrimSpace(call.Arguments), "{}")}
		if text := made.Arguments.(string); llm.IsObject(text) {
			made.Arguments = json.RawMessage(text)
		}
		got = append(got, made)
		trial.Reply += calledLine(call)
	}
	trial.Got, _ = json.Marshal(got) // strings, and JSON that was checked
	if trial.Why = c.Judge(reply.Calls); err != nil {
		trial.Why = err.Error()
	}
}

func calledLine(call llm.Call) string {
	return fmt.Sprintf("\n[call] %s %s\n", call.Name, call.Arguments)
}

// tableChat is an agent with a history of its own, so that its chat is not among the person's.
type tableChat struct {
	agent *agent.Agent
	close func()
	id    string
}

// fixedPlan is a router that has one plan.
type fixedPlan agent.Plan

func (p fixedPlan) Plan(string, string) (agent.Plan, error) { return agent.Plan(p), nil }

func (r *run) openTable(ctx context.Context, plan agent.Plan, model llm.Model, table *TableCase) (*tableChat, error) {
	session, err := r.StartSession(ctx)
	if err != nil {
		return nil, err
	}
	copied, err := os.OpenFile(filepath.Join(session.Dir, filepath.Base(table.Name)), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err == nil {
		err = errors.Join(table.copyTo(copied), copied.Close())
	}
	if err != nil {
		session.Close()
		return nil, err
	}
	db, err := store.Open(ctx, filepath.Join(session.Scratch, "chat.db"))
	if err != nil {
		session.Close()
		return nil, err
	}
	plan.Brains = []agent.Candidate{{Name: plan.Brains[0].Name, Open: func(context.Context, func(string)) (llm.Model, error) { return model, nil }}}
	a := agent.New(history.New(db), session.Tools, fixedPlan(plan), new(approval.Queue))
	return &tableChat{agent: a, close: func() {
		a.Close()
		_ = db.Close()
		session.Close()
	}}, nil
}

// ask puts the questions one after the other, until an answer is wrong.
func (c *tableChat) ask(ctx context.Context, table *TableCase, trial *Trial) error {
	trial.Got = json.RawMessage(`""`)
	for i, question := range table.Questions {
		turn, err := c.agent.Start(ctx, Caller, agent.Request{ChatID: c.id, Prompt: question.Text, Consent: agent.ApproveAll})
		if err != nil {
			return err
		}
		c.id = turn.ChatID
		release := context.AfterFunc(ctx, turn.Stop)
		err = turn.Follow(context.WithoutCancel(ctx), func([]agent.Event) {})
		release()
		if err != nil {
			return err
		}
		events := turn.Events()
		if i > 0 {
			trial.Reply += "\n\n[follow-up] " + question.Text + "\n"
		}
		answer, transcript := retell(events)
		trial.Reply += transcript
		trial.Got, _ = json.Marshal(llm.Abridge(answer, keptTokens)) // a string
		trial.Why = table.Judge(i, answer)
		if last := events[len(events)-1]; last.Type == agent.Failed {
			trial.Why = last.Text
		}
		if trial.Why != "" {
			if i > 0 {
				trial.Why = "in the follow-up, " + trial.Why
			}
			break
		}
	}
	return nil
}

// retell returns what a turn said after its last call, and all that happened in it.
func retell(events []agent.Event) (answer, transcript string) {
	var said, all strings.Builder
	for _, event := range events {
		switch event.Type {
		case agent.Said:
			said.WriteString(event.Text)
			all.WriteString(event.Text)
		case agent.Called:
			said.Reset()
			all.WriteString(calledLine(event.Call.Call))
		case agent.Returned, agent.Noticed, agent.Failed:
			fmt.Fprintf(&all, "[%s] %s\n", event.Type, event.Text)
		}
	}
	return strings.TrimSpace(said.String()), all.String()
}
