package e2e

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	kit "perch/internal/testkit"
)

// TestAHomeOfTheFirstFormatOpensWhole uses files that a released perch wrote. They never change.
func TestAHomeOfTheFirstFormatOpensWhole(t *testing.T) {
	t.Parallel()
	u, brain := newUserWithHub(t), kit.NewBrain(t)
	kit.Must(t, os.CopyFS(u.dir, os.DirFS("testdata/home-v1")))
	kit.Write(t, u.home.Setup(), strings.ReplaceAll(kit.Read(u.home.Setup()), "/home/me", u.dir))
	kit.Write(t, u.path("perch-models", "o--r", "r-Q4_K_M.gguf"), string(weights))
	kit.Write(t, u.home.Secrets(), "BRAIN="+brain.URL+"\nSERVER="+kit.Program(t, "perch/internal/testkit/standin"))

	kit.Contains(t, u.status("[config.model,config.engine,install.phase]"), `["o/r","llama.cpp","started"]`)
	u.run("up")
	u.expectAnswerFrom("r-Q4_K_M.gguf")
	u.run("chat", "--continue", "--brain", "script:m", u.note("allowed always"))
	u.expectNotes("allowed always")
	kit.Contains(t, brain.Requests()[0].Get("messages").Raw, "call mcp__s__note", `"tool_calls"`, `"role":"tool"`, "The tool said")
	kit.Contains(t, u.run("models", "remove", "o/r").out, "frees 3.1 MB")
}

// TestWhatWasReleasedIsStillThere holds perch to testdata/interface.txt, to which lines are only added.
func TestWhatWasReleasedIsStillThere(t *testing.T) {
	t.Parallel()
	u := newUserWithHub(t)
	u.run("setup", "--yes", "--model", "o/r")
	tools := u.pipeToMCP(initialize("2025-06-18"), `{"jsonrpc":"2.0","id":1,"method":"tools/list"}`).Get("1.result.tools")
	for line := range strings.Lines(kit.Read("testdata/interface.txt")) {
		subject, list, _ := strings.Cut(line, ":")
		kind, name, _ := strings.Cut(subject, " ")
		var has func(string) bool
		switch kind {
		case "flags":
			help := u.run(append(strings.Fields(name), "--help")...).out
			kit.Contains(t, help, "Usage:\n  perch "+name)
			has = func(flag string) bool { return slices.Contains(regexp.MustCompile(`[\s,]+`).Split(help, -1), flag) }
		case "json":
			out := u.json(strings.Fields(name)...)
			has = func(path string) bool { return out.Get(path).Exists() }
		case "tool":
			tool := tools.Get(`#(name=="` + name + `")`)
			kit.Contains(t, tool.Raw, name)
			has = func(argument string) bool { return tool.Get("inputSchema.properties." + argument).Exists() }
		default:
			t.Fatalf("cannot read the line %q", line)
		}
		for part := range strings.FieldsSeq(list) {
			if !has(part) {
				t.Errorf("%s has lost %s", subject, part)
			}
		}
	}
}
