package agent

import (
	"context"
	"slices"

	"perch/internal/agent/brain"
	"perch/internal/agent/history"
)

// lentCall is a call that a brain makes itself.
type lentCall struct{ history.Call }

func (r *run) follow(context.Context, brain.Message) error { return nil }

func (r *run) lentCaller(name string) Caller {
	return r.callerFor(name, func() *history.Call { return &r.lent[slices.Index(r.lent, nil)].Call })
}

func (r *run) abandonLent() {}
