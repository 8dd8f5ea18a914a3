package host

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"slices"
	"time"

	"perch/internal/rpc"
	"perch/internal/watch"
)

// Desk holds questions for the person in the dashboard: approvals that no turn
// can ask for, and a server's questions that could belong to several callers.
// While no dashboard is open there is nobody to ask.
type Desk struct {
	// Sampler has a brain answer a sampling that the person has allowed. Set it before the first server starts.
	Sampler Responder

	mu         watch.Monitor
	waiting    []Pending
	attendants int
	lastLeft   time.Time
}

// Kind says what a [Pending] asks for.
type Kind string

// The kinds.
const (
	Approval    Kind = "approval"
	Elicitation Kind = "elicitation"
	Sampling    Kind = "sampling"
)

// Pending is a question that waits for the person.
type Pending struct {
	ID     string
	Kind   Kind
	Since  time.Time
	Server string
	// Question is set for an approval.
	Question
	// Params are those of the server's request, for the other kinds.
	Params json.RawMessage

	reply chan Reply
}

// Reply answers a [Pending].
type Reply struct {
	// Answer is for an approval or a sampling.
	Answer
	// Elicited is the result of an elicitation, as MCP has it: {"action": …, "content": …}.
	Elicited json.RawMessage
}

// ErrNobodyToAsk is why a question fails while no dashboard is open.
var ErrNobodyToAsk = &RefusedError{"it needs the user's approval, and there is nobody to ask; the user can open the dashboard (`perch open`) and try again"}

// reloadTime is how long the desk counts as attended after its last page has closed, which may be a reload.
const reloadTime = 5 * time.Second

// Attend says that the person sees the desk, until leave is called.
func (d *Desk) Attend() (leave func()) {
	d.mu.Change(func() { d.attendants++ })
	return func() {
		d.mu.Change(func() { d.attendants, d.lastLeft = d.attendants-1, time.Now() })
		time.AfterFunc(reloadTime, func() { d.mu.Change(func() {}) })
	}
}

// Waiting returns the open questions, the oldest first, and a channel that is closed when they may have changed.
func (d *Desk) Waiting() (questions []Pending, changed <-chan struct{}) {
	changed = d.mu.Look(func() { questions = slices.Clone(d.waiting) })
	return questions, changed
}

// Reply answers an open question.
func (d *Desk) Reply(id string, reply Reply) error {
	pending, found := d.take(id)
	if !found {
		return errors.New("this question is no longer open")
	}
	pending.reply <- reply
	return nil
}

func (d *Desk) take(id string) (pending Pending, found bool) {
	d.mu.Change(func() {
		if i := slices.IndexFunc(d.waiting, func(p Pending) bool { return p.ID == id }); i >= 0 {
			pending, found = d.waiting[i], true
			d.waiting = slices.Delete(d.waiting, i, i+1)
		}
	})
	return pending, found
}

func (d *Desk) put(ctx context.Context, pending Pending) (Reply, error) {
	pending.ID, pending.Since, pending.reply = rand.Text(), time.Now(), make(chan Reply, 1)
	d.mu.Change(func() { d.waiting = append(d.waiting, pending) })
	defer d.take(pending.ID)
	for {
		var attended bool
		changed := d.mu.Look(func() { attended = d.attendants > 0 || time.Since(d.lastLeft) < reloadTime })
		if !attended {
			return Reply{}, ErrNobodyToAsk
		}
		select {
		case reply := <-pending.reply:
			return reply, nil
		case <-changed:
		case <-ctx.Done():
			return Reply{}, context.Cause(ctx)
		}
	}
}

// Ask is [Caller.Ask] by way of the dashboard.
func (d *Desk) Ask(ctx context.Context, question Question) (Answer, error) {
	reply, err := d.put(ctx, Pending{Kind: Approval, Server: question.Tool.Server, Question: question})
	return reply.Answer, err
}

func (d *Desk) elicitor(server string) Responder {
	return func(ctx context.Context, params json.RawMessage) (json.RawMessage, error) {
		if reply, _ := d.put(ctx, Pending{Kind: Elicitation, Server: server, Params: params}); reply.Elicited != nil {
			return rpc.Compact(reply.Elicited), nil
		}
		return elicitationCancelled, nil
	}
}

func (d *Desk) sampler(server string) Responder {
	return func(ctx context.Context, params json.RawMessage) (json.RawMessage, error) {
		reply, err := d.put(ctx, Pending{Kind: Sampling, Server: server, Params: params})
		if err != nil || !reply.Allow || d.Sampler == nil {
			return nil, rpc.Errorf(codeRejected, "the user did not allow the sampling")
		}
		return d.Sampler(ctx, params)
	}
}
