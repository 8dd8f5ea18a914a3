//go:build real

package brain_test

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"testing"

	"perch/internal/agent/brain"
	kit "perch/internal/testkit"
)

func realClaude(t *testing.T, v variant) subject {
	script, p := kit.NewBrain(t), program(t, v, kit.ClaudeCLI(t), "-p", "--model", "{model}")
	p.Env, p.Model = script.ClaudeEnv(t), "sonnet"
	return subject{Brain: brain.Claude{Program: p}, received: lastRequest(script)}
}

func TestTheContractWithTheClaudeCLI(t *testing.T) {
	t.Parallel()
	testContract(t, realClaude)
}

func TestTheClaudeCLIHasOnlyWhatItIsHanded(t *testing.T) {
	t.Parallel()
	s := realClaude(t, variant{})
	prompt := "/help with @" + kit.Write(t, filepath.Join(t.TempDir(), "private.txt"), "what the file holds")
	request := asking(prompt)
	request.Servers = map[string]json.RawMessage{"s": standIn(t), "gone": []byte(`{"url":"http://127.0.0.1:1/mcp"}`)}
	var h heard
	if reply, err := s.Respond(t.Context(), request, h.emit); err != nil || reply.Text != prompt || reply.Usage != (brain.Usage{PromptTokens: 100, CachedTokens: 90, AnswerTokens: 5}) {
		t.Errorf("got %+v, %v", reply, err)
	}
	kit.Contains(t, h.notices, "without the tools of gone") // so an entry without a type was not dropped
	kit.Contains(t, s.received(), `"mcp__s__echo"`)
	kit.Lacks(t, s.received(), "what the file holds", `"name":"Bash"`, `"name":"Read"`, `"name":"Edit"`)
}

// The providers publish their APIs as the types of their SDKs.
func TestRequestsAreOfTheProvidersTypes(t *testing.T) {
	t.Parallel()
	source := `import type { MessageCreateParamsStreaming as Anthropic } from "@anthropic-ai/sdk/resources/messages";
import type { ChatCompletionCreateParamsStreaming as OpenAI } from "openai/resources/chat/completions";` + "\n"
	script := kit.NewBrain(t)
	request := longRequest(t)
	request.NoCalls, request.Stop = true, []string{"END"}
	for _, reasoning := range []string{"", "high", "2048"} {
		for kind, wrap := range map[string]func(brain.Endpoint) brain.Brain{"OpenAI": openAI, "Anthropic": anthropic} {
			if kind == "Anthropic" || reasoning != "2048" {
				_, err := wrap(brain.Endpoint{Name: "work", URL: script.URL, Model: kind, Reasoning: reasoning, MaxTokens: 99}).Respond(t.Context(), request, ignore)
				kit.Must(t, err)
				source = fmt.Sprintf("%s(%s) satisfies %s;\n", source, lastRequest(script)(), kind)
			}
		}
	}
	kit.CheckTypes(t, source)
}
