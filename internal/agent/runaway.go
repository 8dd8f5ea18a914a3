package agent

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"perch/internal/agent/history"
)

// runaway ends a turn that gets nowhere.
type runaway struct {
	maxSteps   int
	rounds     []string
	garbled    int
	mustAnswer bool
}

const (
	defaultMaxSteps = 25
	mostGarbled     = 3
)

// check counts a round of calls, and says why it must be the last if it must.
func (g *runaway) check(calls []*call, results []history.Message) (why string) {
	var round strings.Builder
	for i, call := range calls {
		round.WriteString(digest(call.Call.Call) + results[i].Text + "\x00")
	}
	if slices.ContainsFunc(calls, func(c *call) bool { return c.garbled }) {
		g.garbled++
	}
	// A result that was cut names its call, whose id is new each time.
	now := round.String()
	for _, call := range calls {
		now = strings.ReplaceAll(now, call.ID, "")
	}
	first, last := slices.Index(g.rounds, now), len(g.rounds)-1
	g.rounds = append(g.rounds, now)
	switch {
	case first >= 0 && (first == last || slices.Contains(g.rounds[first+1:last+1], now)):
		why = "The model repeats the same call"
	case g.garbled == mostGarbled:
		why = "The model keeps writing calls that cannot be read"
	case len(g.rounds) >= cmp.Or(g.maxSteps, defaultMaxSteps):
		why = fmt.Sprintf("The model has used tools %d times", len(g.rounds))
	}
	g.mustAnswer = why != ""
	return why
}

func (r *run) endRound(calls []*call, results []history.Message) {
	if why := r.guard.check(calls, results); why != "" {
		r.remark(Noticed, why+", so it must now answer without tools.")
	}
}
