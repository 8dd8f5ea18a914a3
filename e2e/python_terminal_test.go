//go:build real

package e2e

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/creack/pty"
	"golang.org/x/term"

	kit "perch/internal/testkit"
)

const (
	ctrlC, ctrlR, ctrlZ = "\x03", "\x12", "\x1a"
	upArrow, leftArrow  = "\x1b[A", "\x1b[D"
	// newPrompt turns on bracketed paste, once the prompt has the keyboard.
	newPrompt = "\x1b[?2004h"
	// helpers lets a cell say how far it has got, and wait for the test.
	helpers = `import asyncio, os, re, signal, subprocess, time
def reach(name): open(name, "w").close()
def until(name):
    while not os.path.exists(name): time.sleep(0.01)`
)

func TestThePersonKeepsTheirPlace(t *testing.T) {
	eachIPython(t, func(t *testing.T, u *user) {
		c, term := u.atPrompt()
		c.run(helpers)
		term.expect("until", "half = 'ty'"+leftArrow)
		term.expect("ty")
		_, wait := c.start("print('li' + 've'); reach('running'); until('typed')")
		u.awaitFile("running")
		term.expect("live", "ped")
		kit.Write(t, u.path("typed"), "")
		if got := wait().text; got != "live" {
			t.Errorf("the person's keys got into the output: %q", got)
		}
		term.expect("half", "\r")
		c.awaitStatus("half (str) 'typed'")

		// An assistant's cell is in the history, and waits for a search of it.
		c.run("count = 1")
		c.run("count += 1")
		term.expect("count += 1")
		term.expect(newPrompt, upArrow+"\r")
		c.awaitStatus("count (int) 3")
		term.expect(newPrompt, ctrlR+"count = ")
		term.expect("I-search")
		_, wait = c.start("'after the search'")
		c.awaitStatus("Cells that wait: 1")
		term.expect("", "\r")
		wait()
		term.expect("Out[")
		term.expect("count", "\r")
		c.awaitStatus("count (int) 1")

		// Cells queue behind the person's, which no assistant can interrupt.
		term.expect("", "reach('busy'); until('free'); order = ['person']\r")
		u.awaitFile("busy")
		_, first := c.start("order.append(1)")
		c.awaitStatus("Cells that wait: 1")
		id, dropped := c.start("order.append('cancelled')")
		c.awaitStatus("Cells that wait: 2")
		_, second := c.start("order.append(2)")
		c.awaitStatus("Cells that wait: 3")
		c.cancel(id)
		kit.Contains(t, dropped().text, "did not run")
		kit.Contains(t, u.coder("other").call("interrupt_python", "{}").text, "Nothing was interrupted", "person (terminal)")
		kit.Contains(t, c.call("read_docs", `{"uri":"perch://function/os.getcwd"}`).text, "working directory")
		kit.Write(t, u.path("free"), "")
		first()
		second()
		c.expect("order", "['person', 1, 2]")

		term.expect("'person', 1, 2", "reach('own'); time.sleep(600)\r")
		u.awaitFile("own")
		term.expect("", ctrlC)
		term.expect("KeyboardInterrupt")
		kit.Must(t, pty.Setsize(term.keys, &pty.Winsize{Rows: 30, Cols: 77}))
		kit.Eventually(t, "Python has the window's size", func() bool { return c.run("os.get_terminal_size().columns").text == "77" })
	})
}

func TestEveryWayToInterrupt(t *testing.T) {
	eachIPython(t, func(t *testing.T, u *user) {
		c, term := u.atPrompt()
		c.run(helpers)
		term.expect("until", "background = subprocess.Popen(['sleep', '600'])\r")
		c.awaitStatus("background")
		const tidy = "try:\n    print('so far'); reach('running'); time.sleep(600)\nexcept KeyboardInterrupt:\n    time.sleep(0.05); reach('tidied'); print('in its own way')"
		b := u.bridge()
		for name, interrupt := range map[string]func() string{
			"Ctrl-C": func() string {
				_, wait := c.start(tidy)
				u.awaitFile("running")
				term.expect("", ctrlC)
				return wait().text
			},
			"a cancellation": func() string {
				id, wait := c.start(tidy)
				u.awaitFile("running")
				c.cancel(id)
				return wait().text
			},
			"a cancellation through the bridge": func() string {
				b.send(toolCall(1, "execute_python", cellOf(tidy)))
				u.awaitFile("running")
				kit.Contains(t, b.ask(`{"jsonrpc":"2.0","id":2,"method":"ping"}`), `"id":2`)
				return outcomeOf(b.ask(cancelOf(1))).text
			},
			"a dropped connection": func() string {
				ctx, drop := context.WithCancel(t.Context())
				c.begin(ctx, "execute_python", cellOf(tidy))
				u.awaitFile("running")
				drop()
				return c.call("check_python", `{"wait_seconds":60}`).text
			},
			"interrupt_python": func() string {
				early := c.call("execute_python", strings.Replace(cellOf(tidy), "{", `{"wait_seconds":0,`, 1)).text
				u.awaitFile("running")
				return early + c.call("interrupt_python", "{}").text
			},
		} {
			t.Log(name)
			kit.Contains(t, interrupt(), "so far", "in its own way")
			u.awaitFile("tidied")
		}
		term.expect("\nin its own way")

		for _, wait := range []string{
			"reach('running')\nwhile True: pass",
			"os.system('touch running; sleep 600')",
			"!touch running; sleep 600",
			"%sx touch running; sleep 600",
			"subprocess.run('touch running; sleep 600 | cat', shell=True)",
			"reach('running'); re.match('(a*)*b', 'a' * 99)",
			"reach('running'); await asyncio.sleep(0.01); await asyncio.sleep(600)",
			"async def block(): reach('running'); time.sleep(600)\nawait asyncio.gather(block(), asyncio.sleep(600))",
			"reach('running'); asyncio.run(asyncio.sleep(600))",
		} {
			id, done := c.start(wait + "\nwent_on = True")
			u.awaitFile("running")
			c.cancel(id)
			if o := done(); !o.failed || !strings.Contains(o.text, "KeyboardInterrupt") {
				t.Errorf("%s\nwas not interrupted: %s", wait, o.text)
			}
			c.expect("await asyncio.sleep(0); 'went_on' in dir(), len(asyncio.all_tasks())", "(False, 1)")
		}
		id, done := c.start("try:\n    asyncio.get_running_loop().call_soon(reach, 'running'); await asyncio.sleep(600)\nexcept KeyboardInterrupt:\n    print(await asyncio.sleep(0, 'caught'))")
		u.awaitFile("running")
		c.cancel(id)
		kit.Contains(t, done().text, "caught")

		// As in a library with a cancel flag of its own.
		id, done = c.start("old = signal.signal(signal.SIGINT, lambda *_: reach('flag')); reach('running'); until('flag'); signal.signal(signal.SIGINT, old); 'CANCEL'")
		u.awaitFile("running")
		c.cancel(id)
		kit.Contains(t, done().text, "'CANCEL'")
		_, done = c.start("try: reach('running'); time.sleep(600)\nexcept KeyboardInterrupt: until('given up')")
		u.awaitFile("running")
		term.expect("", ctrlC)
		kit.Contains(t, done().text, "interrupted, but it is still running")
		kit.Write(t, u.path("given up"), "")
		c.expect("background.poll() is None", "True")
	})
}

func TestACancelHitsOnlyItsOwnCell(t *testing.T) {
	t.Parallel()
	u := newPythonUser(t, "9")
	c, _ := u.headless()
	c.run(helpers)
	one, two := u.coder("twin"), u.coder("twin")
	id, wait := one.start("reach('running'); until('first'); 'undisturbed'")
	u.awaitFile("running")
	two.cancel(id)
	u.coder("").cancel(id)
	kit.Contains(t, two.call("interrupt_python", "{}").text, "not yours")
	kit.Write(t, u.path("first"), "")
	kit.Contains(t, wait().text, "undisturbed")

	// Two clients that cannot be told apart, with one id.
	one, two = u.coder(""), u.coder("")
	id, wait = one.start("reach('running'); until('second'); 'undisturbed'")
	u.awaitFile("running")
	_, behind := two.start("'also undisturbed'")
	c.awaitStatus("Cells that wait: 1")
	two.cancel(id)
	kit.Write(t, u.path("second"), "")
	kit.Contains(t, wait().text+behind().text, "'undisturbed''also undisturbed'")

	id, wait = one.start("while not os.path.exists('third'):\n    try: reach('running'); until('third')\n    except KeyboardInterrupt: print('no')")
	u.awaitFile("running")
	one.cancel(id)
	kit.Contains(t, wait().text, "no\n[The cell was interrupted, but it is still running")
	kit.Write(t, u.path("third"), "")
	c.expect("1", "1")
}

func TestAThousandCancelsLeaveTheSessionWorking(t *testing.T) {
	eachIPython(t, func(t *testing.T, u *user) {
		c, term := u.atPrompt()
		c.run(helpers + "\nsurvivors = 0")
		bystander, random := u.coder("bystander"), rand.New(rand.NewPCG(4, 7))
		cells := []string{"1+1", "time.sleep(0.002)", "print('x' * 50); [n for n in range(20000)][-1]", "await asyncio.sleep(0.001)", "1/0", "a = 1\nb = 2\nc = 3"}
		const cancels = 1000
		for range cancels {
			id, wait := c.start(cells[random.IntN(len(cells))])
			_, other := bystander.start("survivors += 1")
			time.Sleep(time.Duration(random.IntN(3000)) * time.Microsecond)
			c.cancel(id)
			if o, b := wait(), other(); b.failed || !o.Exists() {
				t.Fatalf("the cancelled cell gave %q, and the other %q", o.text, b.text)
			}
		}
		c.expect("await asyncio.sleep(0); survivors", fmt.Sprint(cancels))
		term.expect("", "reach('typed'); time.sleep(600)\r")
		u.awaitFile("typed")
		term.expect("", ctrlC)
		c.expect("'free'", "'free'")
	})
}

func TestADeathIsReportedAndTheTerminalRestored(t *testing.T) {
	t.Parallel()
	u := newPythonUser(t, "9")
	shell := u.inShell(`stty -g > before; "$0" repl; echo "status $?"; stty -g > after; echo ended; read _`)
	shell.expect(newPrompt)
	u.coder("tester").expectError("import ctypes, tty; tty.setraw(1); print('last words'); ctypes.string_at(0)", "last words", "signal 11 (segmentation fault)", "perch repl")
	shell.expect("perch: Python was ended by signal 11")
	shell.expect("status 1")
	shell.expect("ended", "\r")
	shell.expectExit(0)
	if before := kit.Read(u.path("before")); before == "" || before != kit.Read(u.path("after")) {
		t.Error("the terminal was not restored")
	}

	c, repl := u.headless()
	c.expectError("import os; os._exit(7)", "exited with status 7")
	_ = repl.cmd.Wait()
	c, repl = u.headless()
	c.run("import subprocess; subprocess.Popen(['sleep', '600'])")
	kit.Must(t, repl.cmd.Process.Kill())
	u.expectNoProcess()
}

// inShell runs a script in a terminal, with job control. $0 is perch.
func (u *user) inShell(script string) *terminal {
	u.t.Helper()
	shell := *u
	shell.program = "/bin/bash"
	return shell.inTerminal("--norc", "-m", "-c", script, u.program)
}

func TestCtrlZSuspendsTheSession(t *testing.T) {
	t.Parallel()
	u := newPythonUser(t, "8")
	shell := u.inShell(`"$0" repl; echo "stopped once"; read _; fg; echo "stopped twice"; read _; fg; echo "status $?"`)
	shell.expect(newPrompt, ctrlZ)
	shell.expect("stopped once")
	if before, err := term.MakeRaw(int(shell.keys.Fd())); err == nil {
		raw, _ := term.GetState(int(shell.keys.Fd()))
		if kit.Must(t, term.Restore(int(shell.keys.Fd()), before)); *raw == *before {
			t.Error("the shell got a raw terminal")
		}
	}
	shell.expect("", "\r")
	shell.expect(newPrompt)
	c := u.coder("tester")
	_, wait := c.start("import os; os.system('touch running; until [ -e resumed ]; do sleep 0.01; done')")
	u.awaitFile("running")
	shell.expect("", ctrlZ)
	shell.expect("stopped twice", "\r")
	kit.Write(t, u.path("resumed"), "")
	kit.Contains(t, wait().text, "0")
	shell.expect("Out[", "exit\r")
	shell.expect("status 0")
}

func TestTheSimplePrompt(t *testing.T) {
	eachIPython(t, func(_ *testing.T, u *user) {
		u.env["IPY_TEST_SIMPLE_PROMPT"] = "1"
		term := u.inTerminal("repl")
		term.expect("In [1]", "half = 'ty")
		term.expect("'ty")
		c := u.coder("tester")
		c.expect("1+1", "2")
		term.expect("In [2]", "ped'\r")
		c.awaitStatus("half (str) 'typed'")
		term.expect("In [3]", "exit\r")
		term.expectExit(0)
	})
}
