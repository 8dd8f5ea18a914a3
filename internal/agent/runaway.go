package agent

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"perch/internal/agent/history"
)

const (
	defaultMaxSteps = 25
	// maxSlips bounds a turn's replies with a call that cannot be run as it is written.
	maxSlips = 3
	// maxFailures bounds the replies in a row whose calls all fail.
	maxFailures = 4
)

// runawayGuard ends the calls of a turn that gets nowhere.
type runawayGuard struct {
	maxSteps                int
	rounds, slips, failures int
	mustAnswer              bool

	// seen counts each call with its result. recent has those since a call last changed something.
	seen   map[callOutcome]int
	recent map[callOutcome]bool
}

// callOutcome is a hash of a call and its result.
type callOutcome [sha256.Size]byte

// check counts a round of calls. It returns a notice if the model must now mend a call, or answer.
func (g *runawayGuard) check(calls []*call, results []history.Message) (notice string) {
	g.rounds++
	g.failures++
	if slices.ContainsFunc(results, func(result history.Message) bool { return !result.IsError }) {
		g.failures = 0
	}
	switch {
	case g.repeats(calls, results):
		return g.stop("The model repeats the same call")
	case g.rounds >= cmp.Or(g.maxSteps, defaultMaxSteps):
		return g.stop(fmt.Sprintf("The model has used tools %d times", g.rounds))
	case g.failures >= maxFailures:
		return g.stop(fmt.Sprintf("The model's calls have failed %d times in a row", g.failures))
	case slices.ContainsFunc(calls, func(c *call) bool { return c.slip != "" }):
		return g.slip()
	}
	return ""
}

// slip counts a reply with a call that cannot be run, and returns the notice of what follows.
func (g *runawayGuard) slip() (notice string) {
	if g.slips++; g.slips >= maxSlips {
		return g.stop("The model keeps writing calls that cannot be run")
	}
	return fmt.Sprintf("The model wrote a call that cannot be run, and is told why (retry %d of %d).", g.slips, maxSlips-1)
}

func (g *runawayGuard) stop(why string) (notice string) {
	g.mustAnswer = true
	return why + ", so it must now answer without tools."
}

// repeats reports whether a round has told the model nothing new. After a change, a call may check once more.
func (g *runawayGuard) repeats(calls []*call, results []history.Message) bool {
	if g.seen == nil {
		g.seen, g.recent = map[callOutcome]int{}, map[callOutcome]bool{}
	}
	stale, changed := true, false
	round := map[callOutcome]bool{}
	for i, c := range calls {
		// A result that was cut names its call, whose id is new each time.
		outcome := sha256.Sum256([]byte(c.Key() + "\x00" + strings.ReplaceAll(results[i].Text, c.ID, "")))
		stale = stale && (g.recent[outcome] || g.seen[outcome] > 1)
		changed = changed || g.seen[outcome] == 0 && !c.onlyReads && !results[i].IsError
		round[outcome] = true
	}
	if changed {
		clear(g.recent)
	}
	for outcome := range round {
		g.seen[outcome]++
		g.recent[outcome] = true
	}
	return stale
}
