package routing_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tidwall/gjson"

	"perch/internal/agent/routing"
	"perch/internal/llm"
	kit "perch/internal/testkit"
	"perch/internal/testkit/llmtest"
)

var fine = llmtest.Respond(200, `{"type":"message","content":[{"type":"text","text":"fine"}],"choices":[{"message":{"content":"fine"}}]}`)

// opener returns a function that opens the brain work:m, as each turn of one daemon does.
func opener(t *testing.T, keys string, handler http.HandlerFunc) func() llm.Model {
	router := newRouter(t, kit.Home(t), fmt.Sprintf(`{backends: {work: {http: %q, %s}}}`, llmtest.Serve(t, handler).URL, keys))
	return func() llm.Model {
		plan, err := router.Plan("chat", "work:m")
		kit.Must(t, err)
		model, err := plan.Brains[0].Open(t.Context(), func(string) {})
		kit.Must(t, err)
		return model
	}
}

func TestAnAPIThatTakesNoToolsGetsThemByPrompt(t *testing.T) {
	for _, c := range []struct {
		status        int
		refusal, keys string
	}{
		{400, "library/m:latest does not support tools", ""},
		{400, "library/m:latest does not support tools", "format: anthropic"},
		{400, "`tool calling` is not supported with this model", ""},
		{400, "auto tool choice requires --enable-auto-tool-choice and --tool-call-parser to be set", ""},
		{404, "No endpoints found that support tool use.", ""},
		{500, "Unsupported param: tools", ""},
	} {
		var refusals atomic.Int32
		open := opener(t, c.keys, func(w http.ResponseWriter, r *http.Request) {
			switch body, _ := io.ReadAll(r.Body); {
			case gjson.GetBytes(body, "tools").Exists():
				refusals.Add(1)
				http.Error(w, c.refusal, c.status)
			case strings.Contains(string(body), "read_clock"):
				fine(w, r)
			}
		})
		request := llmtest.Asking("hi")
		request.Tools = []llm.Tool{{Name: "read_clock", Schema: []byte(`{"type":"object"}`)}}
		var heard llmtest.Heard
		for range 2 {
			_, err := open().Chat(t.Context(), request, heard.Emit)
			kit.Must(t, err)
		}
		if heard.Text != "finefine" || strings.Count(heard.Notices, "work:m takes no tools") != 1 || refusals.Load() != 1 || open().Profile().Tools != llm.PromptedTools {
			t.Errorf("%+v: got %+v, after %d refusals", c, heard, refusals.Load())
		}
	}
}

func TestTheContextIsLearnedWhereTheAPITellsIt(t *testing.T) {
	for _, c := range []struct {
		keys, models  string
		before, after int
	}{
		{"", `{"id":"other","max_model_len":1},{"id":"m","max_model_len":32768}`, 32768, 32768},
		{"", `{"id":"m","context_window":131072}`, 131072, 131072},
		{"format: anthropic", `{"id":"m","max_input_tokens":200000}`, 200000, 200000},
		{"context: 9000", `{"id":"m","context_length":32768}`, 9000, 9000},
		{"", `{"id":"a.gguf","owned_by":"llamacpp"}`, 8192, 8192},
		{"", `{"id":"m:latest"}`, 0, 4096}, // Ollama loads the model for the first reply
		{"", `{"id":"m"}`, 0, 0},
		{"", `{"id":"m","context_length":-1`, 0, 0},
	} {
		var loaded atomic.Bool
		var listed atomic.Int32
		open := opener(t, c.keys, func(w http.ResponseWriter, r *http.Request) {
			switch {
			case r.Method == http.MethodPost:
				loaded.Store(true)
				fine(w, r)
			case r.URL.Path == "/v1/models":
				listed.Add(1)
				_, _ = io.WriteString(w, `{"data":[`+c.models+`]}`)
			case r.URL.Path == "/props":
				_, _ = io.WriteString(w, `{"default_generation_settings":{"n_ctx":8192}}`)
			case r.URL.Path == "/api/ps" && loaded.Load():
				_, _ = io.WriteString(w, `{"models":[{"name":"m:latest","context_length":4096}]}`)
			}
		})
		before := open().Profile().Context
		for range 3 {
			_, err := open().Chat(t.Context(), llmtest.Asking("hi"), llm.Discard)
			kit.Must(t, err)
		}
		if after := open().Profile().Context; before != c.before || after != c.after || listed.Load() > 2 {
			t.Errorf("%+v: got %d and then %d, from %d lists", c, before, after, listed.Load())
		}
	}
}

func TestTheLocalModelsReplyHasTheSameLimit(t *testing.T) {
	llmtest.Floods(t, routing.Local(&llmtest.Fake{Reply: func(ctx context.Context, _ llm.Request, emit func(llm.Event)) (llm.Reply, error) {
		for ctx.Err() == nil {
			emit(llm.Event{Reasoning: strings.Repeat("hm ", 10_000)})
		}
		return llm.Reply{}, context.Cause(ctx)
	}}))
}

func TestALocalModelThatStallsIsGivenUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		began := time.Now()
		_, err := routing.Local(&llmtest.Fake{Reply: func(ctx context.Context, _ llm.Request, emit func(llm.Event)) (llm.Reply, error) {
			time.Sleep(20 * time.Minute)
			emit(llm.Event{Text: "a"})
			<-ctx.Done()
			return llm.Reply{}, context.Cause(ctx)
		}}).Chat(t.Context(), llmtest.Asking("hi"), llm.Discard)
		if kit.Fails(t, err, "the brain local", "nothing of its answer"); time.Since(began) != 50*time.Minute {
			t.Errorf("it ended after %v", time.Since(began))
		}
	})
}
