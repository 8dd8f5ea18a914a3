package client_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"

	"perch/internal/httpx"
	"perch/internal/mcp/client"
	"perch/internal/mcp/wire"
	kit "perch/internal/testkit"
)

// intercept may answer a request in the server's place.
type intercept func(w http.ResponseWriter, r *http.Request, message gjson.Result) (answered bool)

// remote is a server of the official SDK. transport is "stateful", "stateless" or "sse".
func remote(t *testing.T, transport string, first intercept) http.Handler {
	sdk := mcp.NewServer(&mcp.Implementation{Name: "remote"}, nil)
	sdk.AddTool(&mcp.Tool{Name: "echo", InputSchema: json.RawMessage(`{"type":"object"}`)}, func(_ context.Context, call *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		return &mcp.CallToolResult{StructuredContent: call.Params.Arguments}, nil
	})
	t.Cleanup(func() {
		for session := range sdk.Sessions() {
			_ = session.Close()
		}
	})
	server := func(*http.Request) *mcp.Server { return sdk }
	var handler http.Handler = mcp.NewStreamableHTTPHandler(server, &mcp.StreamableHTTPOptions{Stateless: transport == "stateless"})
	if transport == "sse" {
		handler = mcp.NewSSEHandler(server, nil)
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		r.Body = io.NopCloser(bytes.NewReader(body))
		if first == nil || !first(w, r, gjson.ParseBytes(body)) {
			handler.ServeHTTP(w, r)
		}
	})
}

func connect(t *testing.T, handler http.Handler) (*client.Client, *kit.MemoryServer) {
	t.Helper()
	web := kit.NewMemoryServer(t, handler)
	c, err := client.ConnectHTTP(t.Context(), web.Client, "http://localhost/mcp", options(""))
	kit.Must(t, err)
	t.Cleanup(func() { c.Close(nil) })
	return c, web
}

func echo(t *testing.T, c *client.Client) (string, error) {
	result, err := c.Call(t.Context(), client.Request{Method: wire.CallTool, Params: wire.ObjectOf([]byte(`{"name":"echo","arguments":{"a":1}}`))})
	return string(result), err
}

func expectEcho(t *testing.T, c *client.Client) {
	t.Helper()
	result, err := echo(t, c)
	kit.Must(t, err)
	kit.Contains(t, result, `{"a":1}`)
}

func TestTheTransportAndTheRevisionAreFoundOut(t *testing.T) {
	for transport, want := range map[string]string{"stateless": "http 2026-07-28", "stateful": "http 2025-11-25", "sse": "sse 2025-11-25"} {
		synctest.Test(t, func(t *testing.T) {
			c, _ := connect(t, remote(t, transport, nil))
			kit.Contains(t, c.Transport+" "+c.Revision, want)
			expectEcho(t, c)
		})
	}
}

func TestAnOlderServerMayTakeTheProbeBadly(t *testing.T) {
	for name, react := range map[string]http.HandlerFunc{
		"ignores":  func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() },
		"accepts":  func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusAccepted) },
		"rejects":  func(w http.ResponseWriter, _ *http.Request) { http.Error(w, "what?", http.StatusInternalServerError) },
		"hangs up": func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) },
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				c, _ := connect(t, remote(t, "stateful", func(w http.ResponseWriter, r *http.Request, m gjson.Result) bool {
					probe := m.Get("method").Str == wire.Discover
					if probe {
						react(w, r)
					}
					return probe
				}))
				expectEcho(t, c)
			})
		})
	}
}

func TestWhatIsNoMCPServerIsNamedAsSuch(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		web := kit.NewMemoryServer(t, http.NotFoundHandler())
		_, err := client.ConnectHTTP(t.Context(), web.Client, "http://localhost/?key=hidden", options(""))
		kit.Fails(t, err, "it answered 404", "often ends in /mcp")
		web.Stop()
		synctest.Wait()
		_, err = client.ConnectHTTP(t.Context(), web.Client, "http://localhost/?key=hidden", options(""))
		kit.Fails(t, err, "it cannot be reached")
		kit.Lacks(t, err.Error(), "hidden")
	})
}

func TestAnIdleClientNoticesARestartAndACallThenIsNotSent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, web := connect(t, remote(t, "stateful", nil))
		web.Stop()
		web.Start(remote(t, "stateful", nil))
		<-c.Done()
		_, err := echo(t, c)
		if _, unsent := errors.AsType[*client.NotSentError](err); !unsent || !errors.Is(err, client.ErrSessionLost) {
			t.Errorf("got %#v", err)
		}
	})
}

func TestACallsStreamIsResumedButNotForEver(t *testing.T) {
	for name, tc := range map[string]struct {
		first string
		// answerAt is the resumption that brings the answer, and tries how many there are.
		answerAt, tries int32
	}{
		"without an id":     {"data:\n\n", 1, 0},
		"with an id":        {"id: a\ndata:\n\n", 3, 3},
		"with no news":      {"id: a\ndata:\n\n", 9, 3},
		"polled on purpose": {"id: a\nretry: 60000\ndata:\n\n", 9, 9},
	} {
		synctest.Test(t, func(t *testing.T) {
			var id atomic.Value
			var tries atomic.Int32
			c, _ := connect(t, remote(t, "stateful", func(w http.ResponseWriter, r *http.Request, m gjson.Result) bool {
				isCall := m.Get("method").Str == wire.CallTool
				if !isCall && r.Header.Get("Last-Event-ID") != "a" {
					return false
				}
				if httpx.MarkEventStream(w.Header()); isCall {
					id.Store(m.Get("id").Raw)
					_, _ = io.WriteString(w, tc.first)
				} else if tries.Add(1) == tc.answerAt {
					_, _ = fmt.Fprintf(w, "data: {\"jsonrpc\":\"2.0\",\"id\":%s,\"result\":{}}\n\n", id.Load())
				}
				return true
			}))
			_, err := echo(t, c)
			if _, unsent := errors.AsType[*client.NotSentError](err); unsent || (err == nil) != (tc.answerAt == tc.tries) || tries.Load() != tc.tries {
				t.Errorf("%s: got %v after %d tries", name, err, tries.Load())
			}
		})
	}
}

func TestASessionsStreamIsReopenedWithGrowingPausesUntilItIsClosed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		requests := make(chan string, 1000)
		c, _ := connect(t, remote(t, "stateful", func(w http.ResponseWriter, r *http.Request, _ gjson.Result) bool {
			if requests <- r.Method; r.Method == http.MethodGet {
				w.WriteHeader(http.StatusBadGateway)
			}
			return r.Method == http.MethodGet
		}))
		time.Sleep(2 * time.Minute)
		expectEcho(t, c)
		c.Close(nil)
		time.Sleep(time.Hour)
		close(requests)
		var methods []string
		for method := range requests {
			methods = append(methods, method)
		}
		all := strings.Join(methods, " ")
		if tries := strings.Count(all, http.MethodGet); tries < 10 || tries > 15 || !strings.HasSuffix(all, "POST DELETE") {
			t.Errorf("the server got %s", all)
		}
	})
}
