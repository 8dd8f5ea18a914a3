package brain_test

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"perch/internal/agent/brain"
	"perch/internal/llm"
	kit "perch/internal/testkit"
)

// serve has each handler answer one request, and the last all further ones.
func serve(t testing.TB, wrap func(brain.Endpoint) brain.Brain, handlers ...http.HandlerFunc) brain.Brain {
	next := make(chan http.HandlerFunc, len(handlers))
	for _, handler := range handlers {
		next <- handler
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		handler := <-next
		if len(next) == 0 {
			defer func() { next <- handler }()
		}
		handler(w, r)
	}))
	t.Cleanup(server.Close)
	return wrap(brain.Endpoint{Name: "work", URL: server.URL, Model: "m"})
}

func recording(bodies *[]string, next http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		*bodies = append(*bodies, string(body))
		next(w, r)
	}
}

func refuse(status int, body string, header ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		for i := 0; i < len(header); i += 2 {
			w.Header().Set(header[i], header[i+1])
		}
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}
}

// fine is an answer in both APIs at once.
var fine = refuse(200, `{"type":"message","content":[{"type":"text","text":"fine"}],"choices":[{"message":{"content":"fine"}}]}`)

func TestWhatMayPassIsTriedAgain(t *testing.T) {
	t.Parallel()
	const overloaded = `{"type":"error","error":{"type":"overloaded_error","message":"Overloaded"}}`
	for name, c := range map[string]struct {
		first http.HandlerFunc
		fails string
		waits time.Duration
	}{
		"seconds":           {first: refuse(429, "", "Retry-After", "2"), waits: 2 * time.Second},
		"milliseconds":      {first: refuse(429, "", "Retry-After-Ms", "600", "Retry-After", "100"), waits: 600 * time.Millisecond},
		"a date":            {first: refuse(503, "", "Retry-After", time.Now().Add(time.Hour).UTC().Format(http.TimeFormat)), fails: "asks to be tried again in"},
		"a conflict":        {first: refuse(409, "")},
		"overloaded":        {first: refuse(529, overloaded)},
		"within the stream": {first: events(overloaded)},
		"a status within":   {first: events(`{"error":{"code":502,"message":"Provider disconnected"}}`)},
		"a time-out within": {first: events(`{"type":"error","error":{"type":"timeout_error"}}`)},
		"a lost connection": {first: func(w http.ResponseWriter, _ *http.Request) {
			conn, _, _ := http.NewResponseController(w).Hijack()
			_ = conn.Close()
		}},
		"told to":     {first: refuse(400, "", "X-Should-Retry", "true")},
		"told not to": {first: refuse(500, "broken", "X-Should-Retry", "false"), fails: "broken"},
		"no credit":   {first: refuse(429, `{"error":{"code":"insufficient_quota","message":"Pay up"}}`), fails: "Pay up"},
		"a wrong key": {first: refuse(401, `{"error":"no"}`), fails: "api_key_env"},
		"elsewhere":   {first: refuse(307, "", "Location", "http://127.0.0.1:1/v2"), fails: "moved to http://127.0.0.1:1/v2"},
		"a web page":  {first: refuse(200, "<html>"), fails: "-compatible API"},
		"after words": {first: events(`{"choices":[{"delta":{"content":"a"}}],"type":"content_block_start","content_block":{"type":"text","text":"a"}}`, overloaded), fails: "Overloaded"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			for _, wrap := range []func(brain.Endpoint) brain.Brain{openAI, anthropic} {
				began := time.Now()
				var h heard
				if _, err := serve(t, wrap, c.first, fine).Respond(t.Context(), asking("hi"), h.emit); c.fails != "" {
					kit.Fails(t, err, "the brain work", c.fails)
				} else if err != nil || h.text != "fine" || time.Since(began) < c.waits || (h.notices != "") != (c.waits > time.Second) {
					t.Errorf("got %+v, %v after %v", h, err, time.Since(began))
				}
			}
		})
	}
}

// The providers speak HTTP/2, in which an answer can end while its connection lives.
func TestAnHTTP2StreamThatIsResetIsTriedAgain(t *testing.T) {
	var requests atomic.Int64
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if requests.Add(1) == 1 {
			panic(http.ErrAbortHandler)
		}
		fine(w, r)
	}))
	server.EnableHTTP2 = true
	server.StartTLS()
	defer server.Close()
	usual := http.DefaultTransport
	http.DefaultTransport = server.Client().Transport // which trusts the test's certificate
	defer func() { http.DefaultTransport = usual }()
	if reply, err := openAI(brain.Endpoint{URL: server.URL}).Respond(t.Context(), asking("hi"), ignore); err != nil || reply.Text != "fine" {
		t.Errorf("got %+v, %v", reply, err)
	}
}

func TestNoCallOfAFilteredReplyRuns(t *testing.T) {
	for _, b := range []brain.Brain{
		serve(t, anthropic, thinkingThenCalls("refusal")),
		serve(t, openAI, events(`{"choices":[{"delta":`+piece("", "f", "")+`,"finish_reason":"content_filter"}]}`)),
	} {
		var h heard
		if reply, err := b.Respond(t.Context(), asking("hi"), h.emit); err != nil || len(reply.Calls) > 0 {
			t.Errorf("got %+v, %v", reply, err)
		}
		kit.Contains(t, h.notices, "content filter")
	}
}

func TestRetriesEnd(t *testing.T) {
	t.Parallel()
	var bodies []string
	_, err := serve(t, openAI, recording(&bodies, refuse(502, ""))).Respond(t.Context(), asking("hi"), ignore)
	kit.Fails(t, err, "Bad Gateway")
	if len(bodies) != 4 {
		t.Errorf("it was tried %d times", len(bodies))
	}
}

func TestAFieldThatIsRefusedByNameIsGivenUp(t *testing.T) {
	for _, c := range []struct {
		wrap                 func(brain.Endpoint) brain.Brain
		refusal, gone, comes string
	}{
		{openAI, "Unknown field stream_options", "stream_options", ""},
		{openAI, "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.", `"max_tokens"`, `"max_completion_tokens":9`},
		{openAI, "Unsupported value: 'temperature'", "temperature", ""},
		{openAI, "property 'reasoning_content' is unsupported", "reasoning_content", ""},
		{openAI, "The reasoning_content in the thinking mode must be passed back to the API.", "\x00", `"reasoning_content":""`},
		{openAI, "Unsupported parameter: 'stop' is not supported with this model.", `"stop"`, ""},
		{anthropic, "thinking.type.disabled is not supported for this model.", "disabled", ""},
		{anthropic, "temperature is deprecated for this model.", "temperature", ""},
		{anthropic, "messages.1.content.0: Invalid `signature` in `thinking` block.", "signature", `"text":"earlier"`},
	} {
		request := asking("hi")
		request.MaxTokens, request.Temperature, request.Stop = 9, new(0.5), []string{"END"}
		own := &llm.Replay{To: "work:m", ReasoningField: "reasoning_content"}
		own.Blocks = append(own.Blocks, []byte(`{"type":"thinking","signature":"old"}`))
		request.Messages = append(request.Messages, llm.Message{Role: llm.Assistant, Text: "earlier", Replay: own}, llm.Message{Role: llm.Assistant, Text: "another's"})
		var bodies []string
		_, err := serve(t, c.wrap, recording(&bodies, refuse(400, c.refusal))).Respond(t.Context(), request, ignore)
		kit.Fails(t, err, c.refusal)
		if len(bodies) != 2 {
			t.Fatalf("%s: it was tried %d times", c.refusal, len(bodies))
		}
		kit.Contains(t, bodies[1], c.comes)
		kit.Lacks(t, bodies[1], c.gone)
	}
}

func TestEachProvidersWordForTooLong(t *testing.T) {
	for body, status := range map[string]int{
		`{"error":{"code":"context_length_exceeded"}}`: 400, `{"error":{"type":"exceed_context_size_error"}}`: 400,
		`{"error":{"type":"request_too_large"}}`: 413, `[{"error":{"message":"The input token count exceeds the maximum number of tokens allowed"}}]`: 400,
	} {
		if _, err := serve(t, openAI, refuse(status, body)).Respond(t.Context(), asking("hi"), ignore); !errors.Is(err, brain.ErrTooLong) {
			t.Errorf("%s: got %v", body, err)
		}
	}
}

func TestAURLIsABaseOrARoute(t *testing.T) {
	t.Setenv("OPENAI_API_KEY", "ambient")
	t.Setenv("ANTHROPIC_API_KEY", "ambient")
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		refuse(404, fmt.Sprint(r.URL, " ", r.Header.Get("Authorization"), r.Header.Get("X-Api-Key"), "."))(w, r)
	}))
	defer server.Close()
	for path, want := range map[string][2]string{
		"": {"/v1/chat/completions", "/v1/messages"}, "/v1/": {"/v1/chat/completions", "/v1/messages"},
		"/x?v=1": {"/x/chat/completions?v=1", "/x/v1/messages?v=1"}, "/chat/completions": {"/chat/completions", "/messages"},
	} {
		for i, wrap := range []func(brain.Endpoint) brain.Brain{openAI, anthropic} {
			_, err := wrap(brain.Endpoint{URL: server.URL + path}).Respond(t.Context(), asking("hi"), ignore)
			kit.Fails(t, err, ": "+want[i]+" .")
		}
	}
}

func TestAVeryLongEventIsRead(t *testing.T) {
	long := strings.Repeat("x", 12<<20)
	if reply, err := serve(t, openAI, stream(`{"content":"`+long+`"}`)).Respond(t.Context(), asking("hi"), ignore); err != nil || reply.Text != long {
		t.Errorf("got %d bytes, %v", len(reply.Text), err)
	}
}
