//go:build real

package engine_test

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"perch/internal/local/catalog"
	"perch/internal/local/chat"
	"perch/internal/local/engine"
	"perch/internal/local/prompted"
	"perch/internal/proc"
	kit "perch/internal/testkit"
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
			for _, promise := range promises {
				t.Run(promise.name, func(t *testing.T) { promise.test(t, server) })
			}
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

func asking(text string, maxTokens int) chat.Request {
	return chat.Request{Messages: []chat.Message{{Role: chat.User, Text: text}}, MaxTokens: maxTokens, Sampling: chat.Sampling{Temperature: new(0.0)}}
}

func collect(ctx context.Context, model chat.Model, request chat.Request) (text string, deltas []chat.Delta, outcome chat.Outcome, err error) {
	outcome, err = model.Chat(ctx, request, func(delta chat.Delta) { text, deltas = text+delta.Text, append(deltas, delta) })
	return text, deltas, outcome, err
}

var reader = chat.Tool{Name: "read", Description: "Reads a file.", Parameters: []byte(
	`{"type":"object","properties":{"path":{"enum":["a.txt"]},"code":{"type":"string","pattern":"[A-Z]\\d+","maxLength":20000}},"required":["path"]}`)}

var promises = []struct {
	name string
	test func(*testing.T, engine.Server)
}{
	{"streams an answer that ends", func(t *testing.T, server engine.Server) {
		text, deltas, outcome, err := collect(t.Context(), server, asking("What is the capital of France?", 100))
		if err != nil || len(deltas) < 2 || outcome.CutOff || outcome.PromptTokens == 0 || outcome.AnswerTokens == 0 || outcome.TokensPerSecond == 0 {
			t.Errorf("got %q, %+v, %v", text, outcome, err)
		}
		kit.Lacks(t, text, "<|im_")
	}},
	{"stops at the most tokens", func(t *testing.T, server engine.Server) {
		if _, _, outcome, err := collect(t.Context(), server, asking("Tell a long story.", 4)); err != nil || !outcome.CutOff || outcome.AnswerTokens != 4 {
			t.Errorf("got %+v, %v", outcome, err)
		}
	}},
	{"obeys a schema", obeysASchema},
	{"never cuts a prompt", func(t *testing.T, server engine.Server) {
		long := asking("Hi.", 1)
		long.Messages = append(asking(strings.Repeat("hello there ", contextSize), 1).Messages, chat.Message{Role: chat.Assistant, Text: "Yes."}, long.Messages[0])
		_, _, _, err := collect(t.Context(), server, long)
		if refusal, ok := errors.AsType[*chat.Error](err); !ok || refusal.Code != chat.ContextExceeded {
			t.Errorf("got %v", err)
		}
	}},
	{"never drops tools or images", func(t *testing.T, server engine.Server) {
		request := asking("Look.", 1)
		request.Tools = []chat.Tool{reader}
		_, _, _, err := collect(t.Context(), server, request)
		kit.Fails(t, err, "tools")
		request.Tools, request.Messages[0].Images = nil, []chat.Image{{MediaType: "image/png", Base64: "AAAA"}}
		_, _, _, err = collect(t.Context(), server, request)
		kit.Fails(t, err, "text-only")
	}},
	{"makes a valid call from a prompt", func(t *testing.T, server engine.Server) {
		request := asking("Read a.txt.", 200)
		request.Tools, request.MustCall = []chat.Tool{reader}, true
		_, deltas, _, err := collect(t.Context(), prompted.Model{Plain: server}, request)
		if err != nil || len(deltas) != 1 || deltas[0].Call.Name != "read" || !strings.Contains(deltas[0].Call.Arguments, `"a.txt"`) {
			t.Errorf("got %+v, %v", deltas, err)
		}
	}},
	{"gives up on a cancel, and goes on", func(t *testing.T, server engine.Server) {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		if _, err := server.Chat(ctx, asking("Tell a long story.", 0), func(chat.Delta) { cancel() }); !errors.Is(err, context.Canceled) {
			t.Errorf("got %v", err)
		}
		_, _, _, err := collect(t.Context(), server, asking("Hi.", 1))
		kit.Must(t, err)
	}},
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
	obeysASchema(t, server)
}

func obeysASchema(t *testing.T, server engine.Server) {
	request := asking("Name a colour.", 50)
	request.Schema = []byte(`{"type":"object","properties":{"bird":{"enum":["pelican"]}},"required":["bird"]}`)
	request.NoThinking = true
	text, _, _, err := collect(t.Context(), server, request)
	var got struct{ Bird string }
	if err := errors.Join(err, json.Unmarshal([]byte(text), &got)); err != nil || got.Bird != "pelican" {
		t.Errorf("got %q, %v", text, err)
	}
}
