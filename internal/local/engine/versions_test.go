package engine

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"perch/internal/httpx"
	"perch/internal/llm"
	kit "perch/internal/testkit"
	"perch/internal/testkit/llmtest"
)

// answering is an engine that has only the given route.
func answering(t *testing.T, kind Kind, route, answer string) *process {
	mux := http.NewServeMux()
	mux.HandleFunc(route, func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, answer) })
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	return &process{kind: kind, port: httpx.Port(server.Listener)}
}

func TestAnErrorInLlamasStreamIsNeverAnEmptyAnswer(t *testing.T) {
	for event, want := range map[string]llm.Error{
		`error: {"code":400,"message":"bad grammar"}`:                              {Status: 400},
		`data: {"error":{"message":"bad grammar"}}`:                                {Status: 500},
		`data: {"error":{"code":500,"message":"Context size has been exceeded."}}`: {Status: 400, Code: llm.ContextExceeded},
	} {
		server := llamaServer{chatServer{process: answering(t, LlamaCpp, "/v1/chat/completions", ": ping\n\n"+event+"\n\ndata: [DONE]\n\n")}}
		_, err := server.Chat(t.Context(), llm.Request{}, llm.Discard)
		if got, ok := errors.AsType[*llm.Error](err); !ok || got.Status != want.Status || got.Code != want.Code {
			t.Errorf("%s gave %#v", event, err)
		}
	}
}

func TestNoRequestIsLostOnAConnectionThatLlamaIsClosing(t *testing.T) {
	var used sync.Map
	llama := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, again := used.LoadOrStore(r.RemoteAddr, true); again {
			panic(http.ErrAbortHandler)
		}
		_, _ = io.WriteString(w, "data: [DONE]\n\n")
	}))
	defer llama.Close()
	server := llamaServer{chatServer{process: &process{kind: LlamaCpp, port: httpx.Port(llama.Listener)}}}
	for range 2 {
		_, err := server.Chat(t.Context(), llm.Request{}, llm.Discard)
		kit.Must(t, err)
	}
}

func TestAnOllamaWithoutItsOlderRouteStillEmbeds(t *testing.T) {
	embedder := Embedder{answering(t, Ollama, "/api/embed", `{"embeddings":[[1,2]]}`), Launch{Context: 512}}
	if vectors, err := embedder.Embed(t.Context(), []string{"a"}); err != nil || !slices.Equal(vectors[0], []float32{1, 2}) {
		t.Errorf("got %v, %v", vectors, err)
	}
}

func TestAnEngineThatLostTheEndOfItsLogIsAskedAgain(t *testing.T) {
	script := `echo "loading model"; test -e "$0.ran" && echo "error loading model: unknown model architecture"; : > "$0.ran"; exit 1`
	program := Program{Kind: LlamaCpp, Path: kit.Script(t, t.TempDir(), "llama-server", script)}
	kit.Contains(t, program.Lacks(t.Context(), Traits{Architecture: "new"}), "lacks the architecture new")
}

func TestATemplateInAFileOfItsOwnReachesOllama(t *testing.T) {
	dir := t.TempDir()
	settings := kit.Write(t, filepath.Join(dir, "tokenizer_config.json"), `{"eos_token":"end"}`)
	files, err := inlineTemplate([]string{settings, kit.Write(t, filepath.Join(dir, "chat_template.jinja"), "{{ turn }}\n")}, t.TempDir())
	kit.Must(t, err)
	kit.Contains(t, kit.Read(files[0]), `"chat_template":"{{ turn }}\n"`, `"eos_token":"end"`)
	kit.Lacks(t, kit.Read(settings), "chat_template") // which has been verified
}

func TestTheContractWithAScriptedLlama(t *testing.T) {
	script := kit.NewBrain(t)
	address, err := netip.ParseAddrPort(strings.TrimSuffix(strings.TrimPrefix(script.URL, "http://"), "/v1"))
	kit.Must(t, err)
	info := Info{NativeTools: true, ForcesCalls: true, Vision: true}
	llmtest.Contract(t, llmtest.Scripted(&llamaServer{chatServer{process: &process{kind: LlamaCpp, port: int(address.Port())}, info: info}}, script))
}

func TestOllamasAnswers(t *testing.T) {
	const said = `{"message":{"thinking":"hm","content":"a","tool_calls":[{"function":{"name":"f","arguments":{"n":1}}}]}}` + "\n"
	for answer, want := range map[string]string{
		said + `{"done":true,"prompt_eval_count":5,"eval_count":4,"eval_duration":2e9}`: `hm a f{"n":1} 0 {5 0 4} 2 <nil>`,
		said + `{"done":true,"done_reason":"length"}`:                                   `hm a f{"n":1} 1 {0 0 0} 0 <nil>`,
		said:                          `hm a f{"n":1} 1 {0 0 0} 0 <nil>`, // as when the model repeats one token for long
		said + `{"error":"it broke"}`: `hm a  0 {0 0 0} 0 ollama answered 500: it broke`,
	} {
		server := ollamaServer{chatServer: chatServer{process: answering(t, Ollama, "/api/chat", answer)}}
		reply, err := server.Chat(t.Context(), llm.Request{}, llm.Discard)
		if got := strings.TrimSpace(fmt.Sprintln(reply.Reasoning, reply.Text, llmtest.Calls(t, reply), reply.Finish, reply.Usage, reply.TokensPerSecond, err)); got != want {
			t.Errorf("%s\ngave %s\nwant %s", answer, got, want)
		}
	}
}
