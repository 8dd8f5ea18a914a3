package dashboard

import (
	"context"
	"fmt"
	"html/template"
	"slices"
	"time"

	"perch/internal/agent"
	"perch/internal/agent/history"
	"perch/internal/dashboard/markup"
)

// tokenRest is the least time between two updates of a running turn: about one frame of a screen.
const tokenRest = 12 * time.Millisecond

// running is a turn that goes on, folded as far as it has been seen.
type running struct {
	*turn
	source *agent.Turn
	seen   int
}

// join folds what a turn has said so far.
func join(source *agent.Turn) *running {
	events := source.Events()
	current := &running{turn: &turn{Chat: source.ChatID, ID: events[0].MessageID, Running: true}, source: source, seen: len(events)}
	for _, event := range events {
		current.add(event)
	}
	return current
}

// follow passes the blocks that change, each once and in their order, until the turn or ctx ends.
func (r *running) follow(ctx context.Context, draw func(changed []*block)) {
	skip := r.seen
	_ = r.source.Follow(ctx, func(events []agent.Event) {
		var changed []*block
		for _, event := range events[skip:] {
			for _, b := range r.add(event) {
				if !slices.Contains(changed, b) {
					changed = append(changed, b)
				}
			}
		}
		skip = 0
		began := time.Now()
		draw(changed)
		time.Sleep(max(tokenRest-time.Since(began), time.Since(began))) // a local model needs the cores
	})
}

// follower keeps the turns of an open chat up to date, whoever adds to it.
type follower struct {
	*Dashboard
	chat string
	// last is the id of the last turn that the page has.
	last int64
	send func(...update)
}

func (f *follower) run(ctx context.Context, once bool) {
	var shown history.Chat
	for ctx.Err() == nil {
		acted := f.acted.Changed()
		stored, err := f.options.History.Chat(ctx, f.chat)
		if err != nil {
			return // the page says so
		}
		if !stored.UpdatedAt.Equal(shown.UpdatedAt) || f.options.Agent.Running(f.chat) != nil {
			shown = stored
			if current := f.catchUp(ctx); current != nil && !once {
				f.followTurn(ctx, current)
				continue
			}
		}
		if once {
			return
		}
		select {
		case <-acted:
		case <-time.After(glance):
		case <-ctx.Done():
		}
	}
}

// catchUp sends the page's last turn again, and all after it. An edit may have removed it, and others before it.
func (f *follower) catchUp(ctx context.Context) *running {
	kept := f.promptBefore(ctx, f.chat, f.last)
	opened, current, err := f.openTurns(ctx, f.chat, history.Span{After: f.last - 1})
	if err != nil || len(opened.Turns) == 0 {
		return nil
	}
	f.last = opened.Turns[len(opened.Turns)-1].ID
	f.send(update{ID: "turns", After: &kept, HTML: render("turns", opened.Turns)})
	return current
}

// followTurn sends of a growing block only what is new, so that a token costs the browser the same at any length.
func (f *follower) followTurn(ctx context.Context, current *running) {
	prose := map[*block]template.HTML{}
	var foot template.HTML
	current.follow(ctx, func(changed []*block) {
		var updates []update
		for _, b := range changed {
			old, onPage := prose[b]
			if b.grows() {
				prose[b] = b.Prose()
			}
			if onPage && b.grows() {
				updates = append(updates, update{ID: b.ID + "-prose", Splices: markup.Diff(string(old), string(prose[b]))})
			} else {
				updates = append(updates, update{ID: b.ID, Within: fmt.Sprint("blocks-", current.ID), HTML: render("block", b)})
			}
		}
		if fresh := render("turn-foot", current.turn); fresh != foot {
			foot = fresh
			updates = append(updates, update{ID: fmt.Sprint("foot-", current.ID), HTML: fresh})
		}
		f.send(updates...)
	})
}
