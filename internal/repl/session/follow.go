package session

import (
	"context"
	"errors"
	"time"
)

// Variable is a name in the namespace, with a few words on its value.
type Variable struct {
	Name  string `json:"name"`
	Type  string `json:"type"`
	Value string `json:"value"`
}

var errTooBusy = errors.New("the session is too busy to list its variables")

// Variables lists the latest 200 that cells have made, oldest first.
func (s *Session) Variables(ctx context.Context) (variables []Variable, err error) {
	ctx, cancel := context.WithTimeoutCause(ctx, 2*time.Second, errTooBusy)
	defer cancel()
	err = s.ask(ctx, "variables", nil, &variables)
	return variables, err
}

// Change is what has happened in a session.
type Change struct {
	// Cells are new or changed, and in the order of their ids.
	Cells []View `json:"cells"`
	// Variables, unless nil, take the place of the earlier ones.
	Variables []Variable `json:"variables"`
}

// followInterval is the least time between two changes.
const followInterval = 50 * time.Millisecond

// Follow passes the backlog to send, and then each change, until ctx or the session ends.
func (s *Session) Follow(ctx context.Context, send func(Change)) {
	s.countFollowers(1)
	defer s.countFollowers(-1)
	seen, ends := -1, -1
	// owed says that the variables did not come in time. They are asked for again once no cell runs.
	var owed, over bool
	for ; !over; time.Sleep(followInterval) {
		var change Change
		var listsVariables bool
		err := s.mu.Await(ctx, func() bool {
			over = s.lifetime.Err() != nil
			listsVariables = ends != s.ends || owed && s.running == nil
			if s.version == seen && !listsVariables && !over {
				return false
			}
			change.Cells = s.changedSince(seen)
			seen, ends = s.version, s.ends
			return true
		})
		if err != nil {
			return
		}
		if listsVariables {
			change.Variables, err = s.Variables(ctx)
			owed = errors.Is(err, errTooBusy)
		}
		send(change)
	}
}

func (s *Session) countFollowers(more int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.followers += more
	s.send(message{Op: "watch", On: s.followers > 0})
}
