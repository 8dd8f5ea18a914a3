//go:build real

package engine_test

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"perch/internal/llm"
	"perch/internal/llm/prompted"
	"perch/internal/local/catalog"
	"perch/internal/local/engine"
	"perch/internal/proc"
	kit "perch/internal/testkit"
	"perch/internal/testkit/llmtest"
)

const contextSize = 2048

// TestContractWithTheStarter holds both real engines to the same promises, on the GGUF file
// that Ollama imported from the starter model.
func TestContractWithTheStarter(t *testing.T) {
	for _, path := range []string{kit.Cached(t, "ollama", "bin", "ollama"), kit.Cached(t, "llama.cpp", "bin", "llama-server")} {
		mark := t.TempDir()
		program := engine.Program{Kind: engine.KindOf(path), Path: path, Env: proc.BaseEnv().With(proc.Env{"MARK": mark})}
		t.Run(string(program.Kind), func(t *testing.T) {
			launch := engine.Launch{
				Traits: engine.Traits{Architecture: "llama"}, Weights: kit.StarterWeights(t),
				Context: contextSize, Backend: engine.CPU, Scratch: filepath.Join(t.TempDir(), "scratch"),
			}
			t.Run("knows itself", func(t *testing.T) { testInspection(t, program) })
			t.Run("says why a model does not load", func(t *testing.T) {
				broken := launch
				broken.Weights = kit.Write(t, filepath.Join(t.TempDir(), "broken.gguf"), string(kit.Weights("llama", 4096)))
				_, err := program.Start(t.Context(), broken)
				kit.Fails(t, err, string(program.Kind), "load")
			})

			before, err := os.Stat(launch.Weights)
			kit.Must(t, err)
			server, err := program.Start(t.Context(), launch)
			kit.Must(t, err)
			if after, err := os.Stat(launch.Weights); err != nil || !after.ModTime().Equal(before.ModTime()) {
				t.Error("the weights were touched, so they no longer count as verified")
			}
			if info := server.Info(); info.Context != contextSize || info.NativeTools || info.Vision {
				t.Errorf("got %+v", info)
			}
			t.Run("plain", func(t *testing.T) { llmtest.Contract(t, llmtest.Subject{Model: server}) })
			t.Run("prompted", func(t *testing.T) { llmtest.Contract(t, llmtest.Subject{Model: prompted.Model{Plain: server}}) })
			t.Run("reports how a reply ended", func(t *testing.T) { testEnds(t, server) })
			server.Stop()
			<-server.Done()
			kit.Eventually(t, "no process is left", func() bool { return len(kit.Processes(mark)) == 0 })
			if _, err := os.Stat(launch.Scratch); err == nil {
				t.Error("the scratch folder is left")
			}
		})
	}
}

func testInspection(t *testing.T, program engine.Program) {
	build, err := program.Inspect(t.Context())
	kit.Must(t, err)
	if isOllama := program.Kind == engine.Ollama; build.Version == "" || len(build.GPUs) > 0 || build.Imports != isOllama || build.Outdated ||
		build.PlainCPU != (!isOllama && runtime.GOARCH == "amd64") {
		t.Errorf("got %+v", build)
	}
	kit.Contains(t, program.Lacks(t.Context(), engine.Traits{Architecture: "invented"}), "lacks the architecture invented")
	models, err := catalog.Load()
	kit.Must(t, err)
	for _, model := range models {
		// The catalog's marks are those of the llama.cpp that the tests pin.
		if lacks := program.Lacks(t.Context(), engine.Traits{Architecture: model.Architecture}); program.Kind == engine.LlamaCpp && (lacks != "") != model.NewArchitecture {
			t.Errorf("%s: the catalog and the engine disagree: %q", model.ID, lacks)
		}
	}
}

func asking(text string, maxTokens int) llm.Request {
	return llm.Request{Messages: []llm.Message{{Role: llm.User, Text: text}}, MaxTokens: maxTokens, Sampling: llm.Sampling{Temperature: new(0.0)}}
}

func testEnds(t *testing.T, server engine.Server) {
	pieces := 0
	reply, err := server.Chat(t.Context(), asking("What is the capital of France?", 100), func(llm.Event) { pieces++ })
	if err != nil || pieces < 2 || reply.Finish != llm.Complete || reply.Usage.PromptTokens == 0 || reply.Usage.AnswerTokens == 0 || reply.TokensPerSecond == 0 {
		t.Errorf("got %+v, %v", reply, err)
	}
	kit.Lacks(t, reply.Text, "<|im_")
	if reply, err := server.Chat(t.Context(), asking("Tell a long story.", 4), llm.Discard); err != nil || reply.Finish != llm.CutOff || reply.Usage.AnswerTokens != 4 {
		t.Errorf("got %+v, %v", reply, err)
	}
}

// The starter stands in for a model that thinks: the format is chosen by the architecture's name.
func TestOllamaObeysASchemaWithoutThinkingWithTheStarter(t *testing.T) {
	program := engine.Program{Kind: engine.Ollama, Path: kit.Cached(t, "ollama", "bin", "ollama"), Env: proc.BaseEnv()}
	server, err := program.Start(t.Context(), engine.Launch{
		Traits: engine.Traits{Architecture: "qwen35"}, Weights: kit.StarterWeights(t),
		Context: contextSize, Backend: engine.CPU, Scratch: filepath.Join(t.TempDir(), "scratch"),
	})
	kit.Must(t, err)
	defer server.Stop()
	request := asking("Name a colour.", 50)
	request.Schema = []byte(`{"type":"object","properties":{"bird":{"enum":["pelican"]}},"required":["bird"]}`)
	request.Effort = llm.NoThinking
	reply, err := server.Chat(t.Context(), request, llm.Discard)
	var got struct{ Bird string }
	if err := errors.Join(err, json.Unmarshal([]byte(reply.Text), &got)); err != nil || got.Bird != "pelican" {
		t.Errorf("got %q, %v", reply.Text, err)
	}
}
