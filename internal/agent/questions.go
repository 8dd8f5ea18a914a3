package agent

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	"perch/internal/agent/history"
	"perch/internal/approval"
	"perch/internal/llm"
	"perch/internal/tool"
)

// progressEvery spares the turn, which keeps its events, a server that reports every byte.
const progressEvery = 100 * time.Millisecond

// callerFor answers what the gate and the server ask during a call of a tool. about finds that call.
func (r *run) callerFor(name string, about func() *history.Call) tool.Caller {
	return tool.Caller{
		Name: r.caller, ClientID: r.turn.ChatID, Progress: r.progress(about),
		Ask: func(ctx context.Context, question approval.Question) (approval.Answer, error) {
			return r.ask(ctx, name, about(), question)
		},
		Sampler: func(ctx context.Context) (llm.Model, error) {
			if r.plan.Sampler != nil {
				return r.plan.Sampler.Open(ctx, r.tellOfWait)
			}
			return r.mind, nil
		},
	}
}

func (r *run) ask(ctx context.Context, name string, call *history.Call, question approval.Question) (approval.Answer, error) {
	attended := r.request.Consent == AskPerson || question.Kind == approval.Elicitation && r.request.Attended
	switch {
	case question.Kind != approval.Elicitation && r.approves(cmp.Or(question.Name, name)):
		return approval.Answer{Allow: true}, nil
	case !attended && r.request.Loop != "":
		return approval.Answer{}, &approval.NobodyError{Mend: fmt.Sprintf("add %s to the loop's allow, or pass --yes", cmp.Or(question.Name, name))}
	case !attended:
		return approval.Nobody(ctx, question)
	case question.Problem != nil:
		return approval.Answer{}, question.Problem
	}
	question.Chat = r.turn.ChatID
	if question.Kind == approval.ToolCall {
		question.ID = call.ID
		if question.Name != name {
			question.Caution = strings.TrimSpace(fmt.Sprintf("It is running, and wants to call %s with %s. %s", question.Name, question.Arguments, question.Caution))
		}
	}
	ticket := r.questions.Add(question)
	r.turn.publish(Event{
		Type: EventType(question.Kind), Call: call, Question: ticket.ID,
		MayRemember: question.MayRemember, Caution: question.Caution, Form: question.Form, Text: question.Text,
	})
	defer r.turn.publish(Event{Type: Decided, Call: call, Question: ticket.ID})
	return ticket.Wait(ctx)
}

// approves reports whether --yes, or a loop's allow, stands in for the person.
func (r *run) approves(name string) bool {
	return r.request.Consent == ApproveAll || slices.ContainsFunc(r.request.Allow, func(pattern string) bool {
		matches, _ := path.Match(pattern, name)
		return matches
	})
}

func (r *run) progress(about func() *history.Call) func(tool.Progress) {
	var mu sync.Mutex
	var burst int
	var since time.Time
	return func(progress tool.Progress) {
		mu.Lock()
		defer mu.Unlock()
		if time.Since(since) > progressEvery {
			burst, since = 0, time.Now()
		}
		burst++
		if burst <= 5 || progress.Done == progress.Total {
			r.turn.publish(Event{Type: Progressed, Call: about(), Progress: &progress})
		}
	}
}
