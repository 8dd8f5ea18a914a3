package host_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"

	"perch/internal/host"
	"perch/internal/mcp/wire"
	kit "perch/internal/testkit"
	"perch/internal/tool"
)

// remote is a server of the official SDK behind a handler that a test can bend.
type remote struct {
	*httptest.Server
	sdk     *mcp.Server
	calls   atomic.Int32
	handler atomic.Pointer[http.Handler]
	// running and cancelled tell of the tool "wait".
	running, cancelled chan struct{}
}

func newRemote(t *testing.T, transport string, bend func(w http.ResponseWriter, r *http.Request, method string) (answered bool)) *remote {
	t.Helper()
	r := &remote{sdk: mcp.NewServer(&mcp.Implementation{Name: "remote"}, nil), running: make(chan struct{}, 1), cancelled: make(chan struct{}, 1)}
	r.add("echo", func(_ context.Context, arguments json.RawMessage) string { return string(arguments) })
	r.add("large", func(_ context.Context, arguments json.RawMessage) string {
		return strings.Repeat(".", int(gjson.GetBytes(arguments, "bytes").Int()))
	})
	r.add("wait", func(ctx context.Context, _ json.RawMessage) string {
		r.running <- struct{}{}
		select {
		case <-ctx.Done():
			r.cancelled <- struct{}{}
		case <-t.Context().Done():
		}
		return "stopped"
	})
	r.restart(transport)
	r.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		body, _ := io.ReadAll(request.Body)
		request.Body = io.NopCloser(strings.NewReader(string(body)))
		if bend == nil || !bend(w, request, gjson.GetBytes(body, "method").Str) {
			(*r.handler.Load()).ServeHTTP(w, request)
		}
	}))
	t.Cleanup(func() { r.CloseClientConnections(); r.Close() })
	return r
}

func (r *remote) add(name string, run func(context.Context, json.RawMessage) string) {
	r.sdk.AddTool(&mcp.Tool{Name: name, InputSchema: json.RawMessage(`{"type":"object"}`)}, func(ctx context.Context, call *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		r.calls.Add(1)
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: run(ctx, call.Params.Arguments)}}}, nil
	})
}

// restart forgets every session. transport is "stateful", "stateless", "json" or "sse".
func (r *remote) restart(transport string) {
	server := func(*http.Request) *mcp.Server { return r.sdk }
	var handler http.Handler = mcp.NewStreamableHTTPHandler(server, &mcp.StreamableHTTPOptions{
		Stateless: transport == "stateless", JSONResponse: transport == "json", PropagateRequestCancellation: true,
	})
	if transport == "sse" {
		handler = mcp.NewSSEHandler(server, nil)
	}
	r.handler.Store(&handler)
}

func (r *remote) entry() string { return fmt.Sprintf("name: r, approve: allow, url: %q", r.URL) }

func TestEveryTransportCarriesCallsCancelsAndChanges(t *testing.T) {
	t.Parallel()
	for transport, want := range map[string]string{
		"stateful": "http 2025-11-25", "json": "http 2025-11-25", "stateless": "http 2026-07-28", "sse": "sse 2025-11-25",
	} {
		t.Run(transport, func(t *testing.T) {
			r := newRemote(t, transport, nil)
			f := start(t, r.entry())
			if status := f.Servers()[0]; status.Transport+" "+status.Revision != want {
				t.Fatalf("got %+v, want %s", status, want)
			}
			if got := f.call("r__large", `{"bytes":12000000}`); len(got) != 12_000_000 {
				t.Errorf("got %d bytes", len(got))
			}

			ctx, cancel := context.WithCancel(t.Context())
			go func() { <-r.running; cancel() }()
			_, err := f.Call(ctx, "r__wait", nil, tool.Caller{Name: "test"})
			kit.Fails(t, err, "did not finish")
			<-r.cancelled

			r.add("grown", func(context.Context, json.RawMessage) string { return "" })
			kit.Eventually(t, "the new tool is listed", func() bool { return len(f.Tools()) == 4 })
			kit.Contains(t, f.call("r__echo", `{"n":9007199254740993}`), "9007199254740993")
		})
	}
}

func TestEveryRevisionIsSpoken(t *testing.T) {
	t.Parallel()
	for _, revision := range wire.Revisions {
		f := start(t, newRemote(t, "stateless", nil).entry()+", protocol: "+revision, "name: s, approve: allow, protocol: "+revision+", "+kit.EverythingServer(t))
		kit.Contains(t, f.call("r__echo", `{"a":1}`)+f.call("s__test_simple_text", ""), `{"a":1}`, "simple text")
		for _, status := range f.Servers() {
			if status.Revision != revision {
				t.Errorf("got %+v, want %s", status, revision)
			}
		}
	}
}

func TestAModernServerThatMissedTheProbeIsStillFound(t *testing.T) {
	t.Parallel()
	var probes atomic.Int32
	r := newRemote(t, "stateless", func(w http.ResponseWriter, r *http.Request, method string) bool {
		switch {
		case method == wire.Discover && probes.Add(1) == 1:
			w.WriteHeader(http.StatusServiceUnavailable)
		case method == wire.Initialize:
			_, _ = io.WriteString(w, responseTo(messageIn(r), `"error":{"code":-32601,"message":"no such method"}`))
		default:
			return false
		}
		return true
	})
	if status := start(t, r.entry()).Servers()[0]; status.Revision != wire.Modern {
		t.Errorf("got %+v", status)
	}
}

func TestAForgottenSessionIsOpenedAgainAndTheCallRunsOnce(t *testing.T) {
	t.Parallel()
	for _, transport := range []string{"stateful", "sse"} {
		r := newRemote(t, transport, nil)
		f := start(t, r.entry())
		r.restart(transport)
		if got := f.call("r__echo", `{"a":1}`); got != `{"a":1}` || r.calls.Load() != 1 {
			t.Errorf("%s: got %q after %d calls", transport, got, r.calls.Load())
		}
	}
}

func TestARemoteThatDiesInACallFailsItAndIsNotAskedAgain(t *testing.T) {
	t.Parallel()
	for _, transport := range []string{"stateful", "stateless", "json", "sse"} {
		r := newRemote(t, transport, nil)
		r.Config.SetKeepAlivesEnabled(false) // else the second call may take an idle connection just as that is closed
		f := start(t, r.entry())
		go func() { <-r.running; r.restart(transport); r.CloseClientConnections() }()
		_, err := f.try("r__wait", "")
		kit.Fails(t, err, `"r"`, "connection")
		if kit.Contains(t, f.call("r__echo", `{"a":1}`), `{"a":1}`); r.calls.Load() != 2 {
			t.Errorf("%s: there were %d calls", transport, r.calls.Load())
		}
	}
}

func TestAReplyPastTheLimitFailsItsCallAlone(t *testing.T) {
	t.Parallel()
	var oversized atomic.Pointer[string]
	r := newRemote(t, "stateful", func(w http.ResponseWriter, _ *http.Request, _ string) bool {
		mediaType := oversized.Swap(nil)
		if mediaType != nil {
			w.Header().Set("Content-Type", *mediaType)
			_, _ = io.WriteString(w, `data: {"jsonrpc":"2.0","result":"`+strings.Repeat(".", wire.MaxSize)+"\"}\n\n")
		}
		return mediaType != nil
	})
	f := start(t, r.entry())
	for _, mediaType := range []string{"application/json", "text/event-stream"} {
		oversized.Store(&mediaType)
		_, err := f.try("r__echo", "")
		kit.Fails(t, err, "64 MiB")
		kit.Contains(t, f.call("r__echo", `{"a":1}`), `{"a":1}`)
	}
}

func TestHeadersGoToTheirServerAloneAndStayOutOfErrors(t *testing.T) {
	t.Parallel()
	var own, elsewhere atomic.Value
	other := newRemote(t, "stateful", func(_ http.ResponseWriter, r *http.Request, _ string) bool {
		elsewhere.Store("key " + r.Header.Get("X-Key"))
		return false
	})
	r := newRemote(t, "stateful", func(w http.ResponseWriter, r *http.Request, _ string) bool {
		own.Store(r.Header.Get("X-Key"))
		if r.URL.Path == "/moved" {
			http.Redirect(w, r, other.URL, http.StatusTemporaryRedirect)
		} else {
			http.Error(w, "bad key "+r.Header.Get("X-Key")+" "+r.URL.RawQuery, http.StatusForbidden)
		}
		return true
	})
	f := start(t, fmt.Sprintf(`name: moved, url: "%s/moved", headers: {X-Key: "${TOKEN}"}`, r.URL),
		fmt.Sprintf(`name: rude, url: "%s/?key=${OTHER}", headers: {X-Key: "${TOKEN}"}`, r.URL))
	if own.Load() != "tok-123456" || elsewhere.Load() != "key " || f.Servers()[0].State != host.Ready {
		t.Errorf("the server got %q, and the other %q: %+v", own.Load(), elsewhere.Load(), f.Servers())
	}
	kit.Contains(t, f.Servers()[1].Error, "403", "bad key [secret] key=[secret]")
}
