package agent

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"perch/internal/agent/history"
)

// runawayGuard ends the calls of a turn that gets nowhere.
type runawayGuard struct {
	maxSteps   int
	rounds     []string
	garbled    int
	mustAnswer bool
}

const (
	defaultMaxSteps = 25
	maxGarbled      = 3
)

// check counts a round of calls, and returns the reason if that must be the last.
func (g *runawayGuard) check(calls []*call, results []history.Message) (why string) {
	var round strings.Builder
	for i, call := range calls {
		round.WriteString(callKey(call.Call.Call) + results[i].Text + "\x00")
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
	case g.garbled == maxGarbled:
		why = "The model keeps writing calls that cannot be read"
	case len(g.rounds) >= cmp.Or(g.maxSteps, defaultMaxSteps):
		why = fmt.Sprintf("The model has used tools %d times", len(g.rounds))
	}
	g.mustAnswer = why != ""
	return why
}
