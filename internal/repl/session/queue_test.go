package session

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"

	kit "perch/internal/testkit"
)

// runWithPrompt takes a session from its prompt into a submitted cell.
func (f *fakePython) runWithPrompt(code string) *Cell {
	f.t.Helper()
	c := f.submit(code, assistant)
	f.expect("wake")
	f.event(message{Op: "ready"})
	f.expect("run " + code)
	f.begin(c)
	return c
}

func TestCellsRunOneAtATimeAndEndAsPythonSays(t *testing.T) {
	simulate(t, Options{Headless: true}, func(t *testing.T, f *fakePython) {
		cells := []*Cell{f.submit("a", assistant), f.submit("b", person), f.submit("", assistant)}
		for i, step := range []struct {
			command string
			end     message
			want    State
		}{
			{"run a", message{}, Done},
			{"run b", message{Failed: true}, Failed},
			{"run", message{Failed: true, Interrupted: true}, Interrupted},
		} {
			f.expect(step.command)
			if status := f.Status(0); status.Running.ID != cells[i].id || status.Queued != 2-i {
				t.Errorf("got %+v", status)
			}
			f.event(message{Op: "end", Cell: 99})
			f.expectState(cells[i], Running)
			step.end.Op, step.end.Cell = "end", cells[i].id
			f.event(step.end)
			f.expectState(cells[i], step.want)
		}
		f.AwaitIdle(t.Context())
		time.Sleep(time.Hour)
		f.expect() // there is no prompt to go back to
	})
}

func TestTheQueueIsBounded(t *testing.T) {
	simulate(t, Options{Headless: true}, func(t *testing.T, f *fakePython) {
		for range 1 + maxWaiting {
			f.submit("1", assistant)
		}
		_, err := f.Submit("1", assistant)
		kit.Fails(t, err, "1000 cells are waiting")
	})
}

func TestThePromptLeavesOnceForABurstOfCells(t *testing.T) {
	simulate(t, Options{}, func(_ *testing.T, f *fakePython) {
		f.end(f.runWithPrompt("a"))
		time.Sleep(promptDelay - time.Millisecond)
		b := f.submit("b", assistant)
		time.Sleep(time.Minute)
		f.end(b)
		f.expect("run b")
		time.Sleep(promptDelay)
		f.expect("release")

		f.submit("c", assistant)
		f.submit("d", assistant)
		f.expect() // not until the prompt is back
		f.event(message{Op: "prompt"})
		f.expect("wake")
	})
}

func TestASubmittedCellWaitsForATypedOne(t *testing.T) {
	for name, end := range map[string]State{"it ends": Done, "Ctrl-C has cut its end short": Interrupted} {
		simulate(t, Options{}, func(t *testing.T, f *fakePython) {
			f.event(message{Op: "begin", Code: "typed", Count: 1})
			c := f.submit("a", assistant)
			f.takeKeys([]byte("\x03"))
			f.expectActions("type \x03") // the terminal itself interrupts a typed cell
			f.expectState(c, Queued)
			if end == Done {
				f.event(message{Op: "end"})
			}
			f.event(message{Op: "prompt"})
			f.event(message{Op: "ready"})
			f.expect("wake", "run a")
			if typed := f.Status(5).Persons; len(typed) != 1 || typed[0].State != end || typed[0].Author.Name != "terminal" {
				t.Errorf("%s: got %+v", name, typed)
			}
		})
	}
}

func TestKeysWaitForThePromptAndGoBeforeTheNextCell(t *testing.T) {
	simulate(t, Options{}, func(_ *testing.T, f *fakePython) {
		a := f.runWithPrompt("a")
		f.submit("b", assistant)
		f.takeKeys([]byte("x ="))
		f.password = true
		f.takeKeys([]byte("secret"))
		f.expectActions("type secret")
		f.password = false

		f.end(a)
		f.expect("release")
		f.takeKeys([]byte(" 1"))
		f.event(message{Op: "prompt"})
		f.expectActions("type x = 1")
		f.expect()
		time.Sleep(promptDelay)
		f.expect("wake")
	})
}

func TestAnInterruptTouchesOnlyItsOwnCell(t *testing.T) {
	simulate(t, Options{}, func(t *testing.T, f *fakePython) {
		a := f.runWithPrompt("a")
		b, c := f.submit("b", assistant), f.submit("c", assistant)
		f.Interrupt(b)
		f.expectState(b, Cancelled)
		f.expectActions()

		go f.takeKeys([]byte("\x03"))
		command := f.expect("interrupt")[0]
		f.expectActions("signal Python")
		f.send(message{Op: "reply", ID: command.ID})
		f.expectActions("signal the descendants")
		if f.expectState(a, Running); command.Cell != a.id || a.Interrupted().Err() == nil {
			t.Errorf("got %+v", command)
		}

		f.end(a)
		f.Interrupt(a) // too late
		f.expect("run c")
		f.expectActions()
		f.expectState(c, Running)
	})
}

func TestPythonsEndFailsAllThatWaits(t *testing.T) {
	simulate(t, Options{Headless: true}, func(t *testing.T, f *fakePython) {
		running, waiting := f.submit("a", assistant), f.submit("b", assistant)
		docs := make(chan error)
		go func() {
			_, err := f.Docs(t.Context(), "python", "packages", nil)
			docs <- err
		}()
		synctest.Wait()
		f.close(errors.New("Python died"))
		for _, c := range []*Cell{running, waiting} {
			f.expectState(c, Failed)
			kit.Contains(t, f.Leave(c).Output, "[Python died]")
		}
		kit.Fails(t, <-docs, "Python died")
		_, err := f.Submit("c", assistant)
		kit.Fails(t, err, "Python died")
	})
}
