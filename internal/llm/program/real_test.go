//go:build real

package program_test

import (
	"encoding/json"
	"path/filepath"
	"testing"

	"perch/internal/llm"
	"perch/internal/llm/program"
	kit "perch/internal/testkit"
	"perch/internal/testkit/llmtest"
)

func realClaude(t *testing.T, fault llmtest.Fault) llmtest.Subject {
	script, p := kit.NewBrain(t), newProgram(t, fault, kit.ClaudeCLI(t), "-p", "--model", "{model}")
	p.Env, p.Model, p.Is.Tools = script.ClaudeEnv(t), "sonnet", llm.GatedServers
	subject := llmtest.Scripted(program.Claude{Program: p}, script)
	subject.Unbound = true
	return subject
}

func TestTheContractWithTheClaudeCLI(t *testing.T) {
	t.Parallel()
	llmtest.Contract(t, realClaude(t, llmtest.Fault{}))
	llmtest.Failures(t, func(fault llmtest.Fault) llm.Model { return realClaude(t, fault) })
}

func TestTheClaudeCLIReportsTheCallsThatItMakes(t *testing.T) {
	t.Parallel()
	request := llmtest.Asking(`call mcp__s__echo {"text":"é"}`)
	request.Servers = map[string]json.RawMessage{"s": standIn(t)}
	var h llmtest.Heard
	_, err := realClaude(t, llmtest.Fault{}).Chat(t.Context(), request, h.Emit)
	if kit.Must(t, err); len(h.Steps) != 2 || llmtest.Calls(t, llm.Reply{Message: h.Steps[0]}) != `mcp__s__echo{"text":"é"}` || h.Steps[1].CallID != h.Steps[0].Calls[0].ID {
		t.Errorf("got the steps %+v", h.Steps)
	}
}

func TestTheClaudeCLIHasOnlyWhatItIsHanded(t *testing.T) {
	t.Parallel()
	s := realClaude(t, llmtest.Fault{})
	prompt := "/help with @" + kit.Write(t, filepath.Join(t.TempDir(), "private.txt"), "what the file holds")
	request := llmtest.Asking(prompt)
	request.Servers = map[string]json.RawMessage{"s": standIn(t), "gone": []byte(`{"url":"http://127.0.0.1:1/mcp"}`)}
	var h llmtest.Heard
	if reply, err := s.Chat(t.Context(), request, h.Emit); err != nil || reply.Text != prompt || reply.Usage != (llm.Usage{PromptTokens: 100, CachedTokens: 90, AnswerTokens: 5}) {
		t.Errorf("got %+v, %v", reply, err)
	}
	kit.Contains(t, h.Notices, "without the tools of gone") // so an entry without a type was not dropped
	kit.Contains(t, s.Received(), `"mcp__s__echo"`)
	kit.Lacks(t, s.Received(), "what the file holds", `"name":"Bash"`, `"name":"Read"`, `"name":"Edit"`)
}
