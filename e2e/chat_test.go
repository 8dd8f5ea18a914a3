package e2e

import (
	"fmt"
	"net/http"
	"net/http/cookiejar"
	"strings"
	"testing"

	kit "perch/internal/testkit"
)

// newChatter has a scripted brain, and the stand-in server as "s".
func newChatter(t *testing.T) (*user, *kit.Brain) {
	t.Helper()
	u, brain := newUser(t), kit.NewBrain(t)
	u.configure(brain.Config() + "mcp: {servers: [{name: s, " + kit.MCPServer(t) + "}]}")
	return u, brain
}

// note is the prompt for a call that is not read-only, and leaves text in the file "notes".
func (u *user) note(text string) string {
	return "call mcp__s__note " + kit.JSON(map[string]string{"file": u.path("notes"), "text": text})
}

func (u *user) expectNotes(want string) {
	u.t.Helper()
	if got := strings.Join(strings.Fields(kit.Read(u.path("notes"))), " "); got != want {
		u.t.Errorf("the calls that ran left %q, want %q", got, want)
	}
}

func TestOneTurn(t *testing.T) {
	t.Parallel()
	u, brain := newChatter(t)
	if r := u.run("chat", `call mcp__s__echo {"a":1}`); r.out != "The tool said: echo {\"a\":1}\n" || !strings.Contains(r.err, "→ mcp__s__echo") {
		t.Errorf("got %+v", r)
	}
	kit.Contains(t, u.run("chat", u.note("unasked")).out, "nobody to ask", "--yes")
	kit.Contains(t, u.json("chat", "--yes", u.note("approved")).Get("[answer,tool_calls.0.name]").Raw, "The tool said: note", "mcp__s__note")
	u.expectNotes("approved")

	u.run("down")
	piped := u.command("chat", "--continue", "Sum up:")
	piped.Stdin = strings.NewReader("\x1b]0;title\x07text")
	if r := finish(piped); r.out != "Sum up:\n\n]0;titletext\n" {
		t.Errorf("got %+v", r)
	}
	requests := brain.Requests()
	kit.Contains(t, requests[len(requests)-1].Get("messages.#.role").Raw, `["system","user","assistant","tool","assistant","user"]`)
}

func TestSettingsApplyWithoutARestart(t *testing.T) {
	t.Parallel()
	u, brain := newChatter(t)
	kit.Contains(t, u.json("tools", "list").Get("0.[name,server,tool,description]").Raw, `["mcp__s__echo","s","echo","The `)
	u.configure(brain.Config() + "mcp: {servers: [{name: s, approve: deny, " + kit.MCPServer(t) + "}, {name: bad, colour: red, " + kit.MCPServer(t, "broken") + "}]}")

	r := u.run("chat", "--yes", u.note("denied"))
	kit.Contains(t, r.out, "denies")
	kit.Contains(t, r.err, `warning: `, `"colour" is unknown`, "The server bad is left out", "cannot sign in")
	u.expectFailure(finish(u.command("servers", "logs", "nobody")), 1, "perch servers list")
	kit.Contains(t, u.run("servers", "logs", "bad").out, "cannot sign in")
	kit.Contains(t, u.run("servers", "list").out, "ready, 9 tools", "failed: it exited")
	u.expectFailure(u.try("tools", "call", "mcp__s__echo"), 1, "denies")
	if u.expectNotes(""); brain.Requests()[0].Get("tools").Exists() {
		t.Error("denied tools were offered")
	}
}

func TestAConversationInATerminal(t *testing.T) {
	t.Parallel()
	u, brain := newChatter(t)
	const prompt = "\x1b[?2004h" // the line editor is reading
	term := u.inTerminal("chat")
	for _, step := range []struct{ note, keys, then string }{
		{"refused", "not that\r", "The tool said"},
		{"once", "y\r", "The tool said"},
		{"interrupted", "\x03", "the answer was stopped"},
		{"always", "a\r", "The tool said"},
	} {
		term.expect(prompt, u.note(step.note)+"\ry\ry") // what is typed ahead approves nothing
		term.expect("Allow mcp__s__note?", step.keys)
		term.expect(step.then)
	}
	kit.Contains(t, term.text(), "the user declined, saying: not that")
	term.expect(prompt, u.note("remembered")+"\r")
	term.expect("The tool said")
	u.expectNotes("once always remembered")

	term.expect(prompt, "a line to drop\x03")
	term.expect(prompt, "/new\r")
	term.expect(prompt, "hang half an answer\r")
	term.expect("\x1b[?2004l")            // the line is sent, and no longer echoed
	term.expect("half an answer", "\x03") // seen before the answer has ended
	term.expect(prompt, "\x04")
	term.expectExit(0)
	if requests := brain.Requests(); requests[len(requests)-1].Get("messages.#").Int() != 2 {
		t.Error("/new kept the conversation")
	}
	kit.Contains(t, u.run("tools", "forget", "mcp__s__note").out, "no longer")
}

func TestTheDashboardIsClosedWithoutALogin(t *testing.T) {
	t.Parallel()
	u, _ := newChatter(t)
	link := strings.TrimSpace(u.run("open", "--no-browser").out)
	base := u.status("dashboard.url")
	browser := func() *http.Client {
		jar, _ := cookiejar.New(nil)
		return &http.Client{Jar: jar}
	}
	owner, stranger := browser(), browser()
	expect := func(want int, client *http.Client, method, url string, header ...string) string {
		t.Helper()
		status, body := send(t, client, method, url, `{"prompt":"<b>private</b>"}`, header...)
		if status != want {
			t.Errorf("%s %s %q: got %d, want %d: %s", method, url, header, status, want, body)
		}
		return body
	}
	kit.Contains(t, expect(200, owner, "GET", link), "Send a message")
	kit.Contains(t, expect(401, stranger, "GET", link), "used already")
	kit.Contains(t, expect(200, owner, "POST", base+"/api/turns"), `\u0026lt;b\u0026gt;private`)
	kit.Lacks(t, expect(200, stranger, "GET", base+"/"), "private")
	for _, route := range []string{"POST /api/turns", "GET /api/sidebar", "GET /api/chats/x", "POST /api/chats/x/decision", "POST /api/chats/x/stop"} {
		method, path, _ := strings.Cut(route, " ")
		expect(401, stranger, method, base+path)
	}
	expect(403, owner, "POST", base+"/api/turns", "Origin", "http://localhost:1")
	expect(403, owner, "GET", base+"/", "Host", "rebound.example")

	kit.Lacks(t, expect(200, stranger, "POST", base+"/login/desktop"), "token")
	opened := strings.TrimSpace(kit.Read(u.path("opened")))
	kit.Contains(t, expect(200, browser(), "GET", opened), "Send a message")
	for _, name := range []string{"daemon", "install"} {
		kit.Lacks(t, kit.Read(u.home.Log(name))+u.run("status", "--json").out, "token=")
	}

	u.run("down")
	u.run("up", "--no-browser")
	base = u.status("dashboard.url")
	kit.Contains(t, expect(200, owner, "GET", base+"/api/sidebar"), "private")
	expect(200, owner, "POST", base+"/logout")
	expect(401, owner, "GET", fmt.Sprint(base, "/api/sidebar"))
}

func TestCommandsInAConversation(t *testing.T) {
	t.Parallel()
	u, brain := newChatter(t)
	u.run("chat", "An **earlier** answer")
	const prompt = "\x1b[?2004h"
	term := u.inTerminal("chat", "--continue")
	term.expect("An \x1b[0;1mearlier\x1b[0m answer")
	for _, step := range [][2]string{
		{"\x1b[A again", "An \x1b[0;1mearlier\x1b[0m answer again"}, {"/ret\t", "script:m ·"},
		{"/brain nope", `no backend "nope"`}, {"/brain script:other", "Chatting with script:other"}, {"/brain", "* script:other"},
		{"/attach nothing", "cannot attach"}, {"/attach '" + kit.Write(t, u.path("a b.txt"), "attached words") + "'", "goes with the next"},
		{"/tmp/x is a path", "attached words"}, {"/nwe", "no command /nwe"}, {"/export chat.md", "The chat is in"}, {"/export chat.md", "name a new file"},
		{"/new", "a new chat"}, {"/retry", "no message yet"}, {"/chats", "An **earlier** answer"}, {"/chats 1", "Going on with"}, {"/servers", "ready"},
	} {
		term.expect(prompt, step[0]+"\r")
		term.expect(step[1])
	}
	term.expect(prompt, "/exit\r")
	term.expectExit(0)
	kit.Contains(t, kit.Read(u.path("chat.md")), "# An **earlier** answer", "/tmp/x is a path")
	kit.Contains(t, brain.Requests()[3].Get("[model,messages.#]").Raw, `["other",6]`)
}
