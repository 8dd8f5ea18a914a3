//go:build real && linux

package e2e

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	kit "perch/internal/testkit"
)

// obeyingQuestions puts a scripted brain behind a filter, which leaves of a table question only what stands between « and ».
func obeyingQuestions(t *testing.T, brain *kit.Brain) (url string) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		data, _ := io.ReadAll(r.Body)
		body := string(data)
		for _, content := range gjson.Get(body, `messages.#(role=="user")#.content`).Array() {
			if _, rest, found := strings.Cut(content.Str, "«"); found {
				script, _, _ := strings.Cut(rest, "»")
				body = strings.Replace(body, content.Raw, kit.JSON(script), 1)
			}
		}
		r.Body = io.NopCloser(strings.NewReader(body))
		brain.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	return server.URL + "/v1"
}

func cellQuestion(code, answer string) string {
	return fmt.Sprintf(`"question": %s, "answers": {"a": %q}`, kit.JSON("«call mcp__python__execute_python "+cellOf(code)+"»"), answer)
}

func (u *user) tableCases(questions ...string) string {
	kit.Write(u.t, u.path("cases", "tables", "t.csv"), "x\n1\n2\n4\n")
	var lines strings.Builder
	for i, question := range questions {
		fmt.Fprintf(&lines, `{"id": %d, "table": "t.csv", %s}`+"\n", i+1, question)
	}
	return kit.Write(u.t, u.path("cases", "tables.jsonl"), lines.String())
}

func (u *user) withTableBrain(servers string) *kit.Brain {
	brain := kit.NewBrain(u.t)
	u.env["TMPDIR"] = u.t.TempDir()
	u.configure(fmt.Sprintf("llm: {routing: {chat: 'script:m'}, backends: {script: {http: %q}}}\nmcp: {servers: [%s]}", obeyingQuestions(u.t, brain), servers))
	return brain
}

func TestEvalAsksAboutTablesInFreshSessions(t *testing.T) {
	t.Parallel()
	u := newPythonUser(t, "9")
	brain := u.withTableBrain("{name: s, approve: allow, " + kit.MCPServer(t) + "}")
	own, term := u.atPrompt()
	term.expect("", "mine = 41\r")
	own.awaitStatus("mine (int)")
	file := u.tableCases(
		cellQuestion("import pandas; df = pandas.read_csv('t.csv'); open('t.csv', 'w').close(); print(df.x.mean())", "2.33")+`, "then": {`+cellQuestion("print(df.x.sum())", "7")+"}",
		cellQuestion("print('df' in dir() or 'mine' in dir(), len(open('t.csv').read()))", "false, 8"),
		fmt.Sprintf(`"question": %s, "answers": {"a": "noted"}`, kit.JSON("«"+u.note("unasked")+"»")),
		cellQuestion(u.noteCell("from a cell"), "noted"),
	)
	r := u.run("eval", "--json", "--no-sandbox", file)
	kit.Contains(t, r.err, "can do all that you can")
	kit.Contains(t, gjson.Get(r.out, "0.cases.#.right").Raw, "[true,true,false,false]")
	kit.Contains(t, u.run("eval", "--show", "1").out, "Tool mcp__s__note", "The table is t.csv", "[result] 2.33", "[follow-up]")
	kit.Contains(t, u.run("eval", "--show", "3").out, "allows only Python")
	kit.Contains(t, u.run("eval", "--show", "4").out, "out of reach")
	kit.Contains(t, brain.Requests()[0].Get("tools.#.function.name").Raw, "mcp__s__note", "mcp__python__execute_python")

	u.expectNotes("")
	kit.Contains(t, kit.Read(u.path("cases", "tables", "t.csv")), "x\n1\n2\n4\n")
	own.expect("'df' in dir(), mine", "(False, 41)")
	u.expectFailure(u.try("chat", "--continue", "Hello"), 1, "no chat to continue")
	if left, _ := filepath.Glob(filepath.Join(u.env["TMPDIR"], "perch-eval-*")); len(left) > 0 {
		t.Errorf("these are left: %s", left)
	}
	u.expectFailure(u.try("eval", "--python", kit.Cached(t, "python", "bin", "python"), file), 1, "has no pandas", "--python")
	kit.Must(t, term.cmd.Process.Kill())
}

func TestEvalConfinesTheBrainsCode(t *testing.T) {
	unprivileged(t, func(t *testing.T, u *user) {
		u.withTableBrain("")
		private := kit.Write(t, u.path("private"), "")
		file := u.tableCases(cellQuestion(fmt.Sprintf("import os, pandas; print(os.path.exists(%q) or os.path.exists(%q), pandas.read_csv('t.csv').x.max())", private, u.home.Config()), "false, 4"))
		r := u.run("eval", file)
		kit.Contains(t, r.out, "1/1")
		kit.Lacks(t, r.err, "warning")
		if _, err := os.Stat(u.defaultSocket()); err == nil {
			t.Error("a session was left at the default socket")
		}
	})
}

func TestEvalStopsACellThatNeverEnds(t *testing.T) {
	t.Parallel()
	u := newPythonUser(t, "9")
	u.withTableBrain("")
	file := u.tableCases(cellQuestion("while True: pass", "1"), cellQuestion("print(1)", "1"))
	kit.Contains(t, u.json("eval", "--no-sandbox", "--timeout", "5s", file).Get("0.cases.#.[right,why]").Raw, "[false,\"it took more than 5s", "[true]")
}

func TestEvalGivesTheClaudeCLITheSession(t *testing.T) {
	t.Parallel()
	u, api := newPythonUser(t, "9"), kit.NewBrain(t)
	u.withClaude(api, "}", "")
	file := u.tableCases(`"question": "How many rows?", "answers": {"a": "rows"}`)
	kit.Contains(t, u.run("eval", "--no-sandbox", file).out, "1/1")
	kit.Contains(t, api.Requests()[0].Get("tools.#.name").Raw, "mcp__python__execute_python")
}
