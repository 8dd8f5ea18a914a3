package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	kit "perch/internal/testkit"
)

func TestFallbacksLeadFromBrainToBrain(t *testing.T) {
	t.Parallel()
	u, brain := newUser(t), kit.NewBrain(t)
	echo := kit.Script(t, u.path("bin"), "echoes", `echo "$1 heard: $2"`)
	u.configure(fmt.Sprintf(`llm:
  fallbacks: [claude:sonnet, "api:m", "text:small"]
  backends: {api: {http: %q, format: anthropic, api_key_env: API_KEY}, text: [%q, "{model}", "{prompt}"]}
mcp: {servers: [{name: s, %s}]}`, brain.URL, echo, kit.MCPServer(t)))
	kit.Write(t, u.home.Secrets(), "API_KEY=not-for-logs")

	r := u.run("chat", "--yes", u.note("once"))
	kit.Contains(t, r.err, "Falling back from local to claude:sonnet", "from claude:sonnet to api:m: the brain claude is absent")
	kit.Contains(t, r.out, "The tool said: note")
	u.expectNotes("once")
	r = u.run("chat", "--continue", "fail 401 not-for-logs is wrong")
	kit.Contains(t, r.err, "from api:m to text:small: the brain api failed: [secret] is wrong")
	kit.Contains(t, r.out, "small heard: ", "mcp__s__note", "Result: note")
	u.expectFailure(u.try("chat", "--brain", "apj:m", "hi"), 1, `no backend "apj"`)
}

func TestAChatGoesOnAfterTheDaemonDiesInACall(t *testing.T) {
	t.Parallel()
	u, brain := newChatter(t)
	term := u.inTerminal("chat", strings.Replace(u.note("begun"), "__note", "__hang", 1))
	kit.Eventually(t, "the call has begun", func() bool { return kit.Read(u.path("notes")) != "" })
	u.kill(u.pid("serve --background"))
	term.expectExit(1)
	u.run("chat", "--continue", "and now?")
	kit.Contains(t, brain.Requests()[1].Get("messages.#.[role,tool_call_id,content]").Raw, `["tool","call_1","The turn was interrupted`, `["user","and now?"]`)
	u.expectNotes("begun")
}

func TestLoops(t *testing.T) {
	t.Parallel()
	u, _ := newChatter(t)
	r := u.run("loop", "--every", "10ms", "--times", "2", "--allow", "mcp__s__n*", "--json", u.note("again"))
	kit.Contains(t, gjson.Get(r.out, "..#.tool_calls.0.is_error").Raw, "[false,false]")
	kit.Contains(t, u.run("loop", "--every", "1h", "--times", "1", u.note("unasked")).out, "nobody to ask")
	if r := u.try("loop", "--every", "10ms", "--times", "2", "fail 400 no"); r.code != 1 || strings.Count(r.err, "failed: no") != 2 {
		t.Errorf("got %+v", r)
	}
	u.expectFailure(u.try("loop", "--every", "soon", "hi"), 2, "--every")
	u.expectNotes("again again")

	u.configure(kit.Read(u.home.Config()) + fmt.Sprintf("\nloops: [{name: l, every: 1h, prompt: %q, allow: ['mcp__s__*']}, {name: bad}]", u.note("configured")))
	kit.Eventually(t, "the daemon has run the loop", func() bool { return strings.Contains(kit.Read(u.path("notes")), "configured") })
}

func TestANearMissNameRunsNothing(t *testing.T) {
	t.Parallel()
	u, _ := newChatter(t)
	missed := u.run("chat", "--yes", strings.Replace(u.note("missed"), "__note", "__notes", 1))
	kit.Contains(t, missed.out, `there is no tool "mcp__s__notes"; the closest`, "mcp__s__note")
	kit.Contains(t, missed.err, "retry 1 of 2")
	u.expectNotes("")
}
