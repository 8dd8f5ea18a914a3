//go:build real

package remote_test

import (
	"fmt"
	"testing"

	"perch/internal/llm"
	"perch/internal/llm/remote"
	kit "perch/internal/testkit"
	"perch/internal/testkit/llmtest"
)

// The providers publish their APIs as the types of their SDKs.
func TestRequestsAreOfTheProvidersTypes(t *testing.T) {
	t.Parallel()
	source := `import type { MessageCreateParamsStreaming as Anthropic } from "@anthropic-ai/sdk/resources/messages";
import type { ChatCompletionCreateParamsStreaming as OpenAI } from "openai/resources/chat/completions";` + "\n"
	script := kit.NewBrain(t)
	request := longRequest(t)
	request.ToolChoice, request.Stop = llm.MustAnswer, []string{"END"}
	request.Schema, request.Seed, request.TopP = []byte(`{"type":"object"}`), new(int64(7)), new(0.9)
	for _, reasoning := range []string{"", "high", "2048"} {
		for kind, wrap := range map[string]func(remote.Endpoint) llm.Model{"OpenAI": openAI, "Anthropic": messages} {
			if kind == "Anthropic" || reasoning != "2048" {
				_, err := wrap(remote.Endpoint{Name: "work", URL: script.URL, Model: kind, Effort: llm.Effort(reasoning), MaxTokens: 99}).Chat(t.Context(), request, llm.Discard)
				kit.Must(t, err)
				source = fmt.Sprintf("%s(%s) satisfies %s;\n", source, llmtest.Scripted(nil, script).Received(), kind)
			}
		}
	}
	kit.CheckTypes(t, source)
}
