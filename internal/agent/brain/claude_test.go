package brain_test

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"perch/internal/agent/brain"
	kit "perch/internal/testkit"
)

// mockClaude is for what the real CLI cannot be made to show.
func mockClaude(t *testing.T, v variant, body string, arguments ...string) brain.Claude {
	return brain.Claude{Program: program(t, v, append([]string{kit.Script(t, t.TempDir(), "claude", body)}, arguments...)...)}
}

func TestHowClaudeIsRun(t *testing.T) {
	b := mockClaude(t, variant{}, `printf '[%s]' "$@" "$(ls -A)" "$(cat)"; while [ "$1" != --mcp-config ]; do shift; done; ls -l "$2"; cat "$2"`, "--model", "{model}", "{prompt}")
	b.Model = ""
	request := asking("hello")
	request.Servers = map[string]json.RawMessage{
		"a.b": []byte(`{"url":"http://127.0.0.1:1/mcp","headers":{"Authorization":"Bearer of-this-turn"}}`), "c": []byte(`{"command":"c"}`), "d": []byte(`{"type":"sse","url":"u"}`),
	}
	reply, err := b.Respond(t.Context(), request, ignore)
	kit.Must(t, err)
	arguments, config, _ := strings.Cut(reply.Text, "-rw------- ")
	kit.Contains(t, arguments, "[-p]", "[--strict-mcp-config][--allowedTools][mcp__a_b][mcp__c][mcp__d][--tools][][][hello]")
	kit.Lacks(t, arguments, "--model", "of-this-turn", "Be brief")
	kit.Contains(t, config, `of-this-turn"},"type":"http"`, `{"command":"c","type":"stdio"}`, `{"type":"sse","url":"u"}`)

	_, err = mockClaude(t, variant{}, `echo "refused of-this-turn" >&2; exit 1`).Respond(t.Context(), request, ignore)
	kit.Fails(t, err, "refused [secret]")
}

func TestClaudesStartAndEndAreChecked(t *testing.T) {
	const start = `echo '{"type":"system","subtype":"init","mcp_servers":[{"name":"warm","status":"connected"},{"name":"slow","status":"pending"},{"name":"dead","status":"failed"}]}';`
	var h heard
	reply, err := mockClaude(t, variant{}, start+`echo a stray line; printf '{"type":"result","result":"whole"}'`).Respond(t.Context(), asking("hi"), h.emit)
	if err != nil || reply.Text != "whole" {
		t.Errorf("got %+v, %v", reply, err)
	}
	kit.Contains(t, h.notices, `without the tools of slow, whose state there is "pending"`, "tools of dead")
	kit.Lacks(t, h.notices, "warm")
	for body, want := range map[string]string{
		start: "broke off", "": "sent no answer",
		`echo '{"type":"result","is_error":true,"result":"Not logged in"}'; exit 1`: "Not logged in",
	} {
		_, err := mockClaude(t, variant{}, body).Respond(t.Context(), asking("hi"), ignore)
		kit.Fails(t, err, "the brain work", want)
	}
}

func TestClaudeMayBeSilentWhileAToolRuns(t *testing.T) {
	t.Parallel()
	b := mockClaude(t, variant{patience: 2 * time.Second}, `echo '{"type":"assistant","message":{"content":[{"type":"tool_use","id":"a","name":"f","input":{}}]}}'; sleep 2.5
echo '{"type":"user","message":{"content":[{"type":"tool_result","tool_use_id":"a","content":"late"}]}}'; echo '{"type":"result","result":"done"}'`)
	var h heard
	if reply, err := b.Respond(t.Context(), asking("hi"), h.emit); err != nil || reply.Text != "done" || len(h.steps) != 2 || h.steps[1].Text != "late" {
		t.Errorf("got %+v, %v, after %+v", reply, err, h)
	}
}
