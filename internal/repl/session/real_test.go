//go:build real

package session

import (
	"io"
	"testing"
	"time"

	kit "perch/internal/testkit"
)

func startHeadless(t *testing.T) *Session {
	t.Helper()
	kit.Home(t)
	s, err := Start(Options{Python: kit.Cached(t, "python-ipython9", "bin", "python"), Headless: true, Log: io.Discard})
	kit.Must(t, err)
	t.Cleanup(s.Stop)
	return s
}

func runCell(t *testing.T, s *Session, code string) (State, string) {
	t.Helper()
	c, err := s.Submit(code, Author{Person: true})
	kit.Must(t, err)
	select {
	case <-c.Done():
	case <-time.After(time.Minute):
		t.Fatalf("the session stays busy with %q", code)
	}
	return c.state, c.text
}

func TestNothingLeavesASessionBusy(t *testing.T) {
	s := startHeadless(t)
	runCell(t, s, "kept = 7")
	expectWorking := func(after string) {
		t.Helper()
		if state, text := runCell(t, s, "kept"); state != Done || text != "7\n" {
			t.Fatalf("after %s a cell is %s, with %q", after, state, text)
		}
	}

	for _, code := range []string{"", " \n\t", "# only a comment"} {
		if state, text := runCell(t, s, code); state != Done || text != "" {
			t.Errorf("the cell %q is %s, with %q", code, state, text)
		}
	}
	expectWorking("empty cells")

	for _, order := range []message{{}, {Op: "nonsense"}, {Op: "interrupt"}, {Op: "reply"}, {Op: "ask"}} {
		s.send(order)
		expectWorking("the order " + kit.JSON(order))
	}
	s.mu.Lock()
	reply := s.put(message{Op: "nonsense"})
	s.mu.Unlock()
	_, err := reply(t.Context())
	kit.Fails(t, err, "KeyError")

	// The extension calls os.dup2 after each cell.
	state, text := runCell(t, s, "import os\ndef fail_once(*_, real=os.dup2):\n    os.dup2 = real\n    raise OSError('no')\nos.dup2 = fail_once")
	if kit.Contains(t, text, "OSError: no", "The variables are kept"); state != Failed {
		t.Errorf("a cell that broke the extension is %s", state)
	}
	expectWorking("a fault in the extension")

	runCell(t, s, "import json; json.dumps = json.loads = None")
	expectWorking("a patch of json")
}
