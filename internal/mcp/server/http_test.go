package server_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httptrace"
	"net/textproto"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tidwall/gjson"

	"perch/internal/mcp/server"
	"perch/internal/mcp/wire"
	kit "perch/internal/testkit"
)

// peer is a client that speaks HTTP by hand.
type peer struct {
	t      *testing.T
	web    *http.Client
	path   string
	header http.Header
}

// serve returns a client that has not introduced itself. The path /other has a second handler.
func serve(t *testing.T, s *server.HTTP, h *demo) peer {
	s.Lifetime = t.Context()
	handlers := map[string]server.Handler{"/": h, "/other": new(demo)}
	web := kit.NewMemoryServer(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { s.Serve(w, r, handlers[r.URL.Path]) }))
	return peer{t, web.Client, "/", http.Header{"Accept": {"application/json, text/event-stream"}}}
}

func (p peer) with(name, value string) peer {
	p.header = p.header.Clone()
	p.header.Set(name, value)
	return p
}

func (p peer) initialized() peer {
	response := p.do(p.t.Context(), http.MethodPost, initialize)
	defer response.Body.Close()
	return p.with(wire.HeaderSession, response.Header.Get(wire.HeaderSession))
}

func (p peer) do(ctx context.Context, method, body string) *http.Response {
	request, _ := http.NewRequestWithContext(ctx, method, "http://localhost"+p.path, strings.NewReader(expand(body)))
	request.Header = p.header
	response, err := p.web.Do(request)
	if err != nil {
		return &http.Response{Body: io.NopCloser(strings.NewReader(err.Error()))}
	}
	return response
}

// start makes a request in the background. Its output gets the status, the body as it comes, and "(end)".
func (p peer) start(method, body string) *output {
	out := new(output)
	go func() {
		response := p.do(p.t.Context(), method, body)
		defer response.Body.Close()
		_, _ = fmt.Fprint(out, response.StatusCode, " ")
		_, _ = io.Copy(out, response.Body)
		_, _ = fmt.Fprint(out, "(end)")
	}()
	synctest.Wait()
	return out
}

func (p peer) post(body string) string { return p.start(http.MethodPost, body).take() }

const (
	ping      = `{"id":1,"method":"ping"}`
	hang      = `{"id":1,"method":"hang"}`
	cancelOne = `{"method":"notifications/cancelled","params":{"requestId":1}}`
)

func TestEachEraHasItsStatuses(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := serve(t, new(server.HTTP), new(demo))
		modern := func(method string) peer {
			return p.with(wire.HeaderRevision, wire.Modern).with(wire.HeaderMethod, method)
		}
		request := func(method string) string { return `{"id":1,"method":"` + method + `","params":{"_meta":{META}}}` }
		unknown := p.with(wire.HeaderRevision, "1999-01-01")
		for i, tc := range []struct{ got, status, want string }{
			{p.post(ping), "200", `"result":{}`},
			{p.post(`{"id":1,"method":"no/such"}`), "200", "-32601"},
			{p.post(cancelOne), "202", "(end)"},
			{p.post("{nope"), "400", "-32700"},
			{p.start(http.MethodGet, "").take(), "405", "only POST"},
			{unknown.post(ping), "400", "-32022"},
			{unknown.post(cancelOne), "400", "-32022"},
			{unknown.post(initialize), "200", `"protocolVersion":"2025-06-18"`},
			{modern("whoami").post(request("whoami")), "200", `"name":"editor","modern":true`},
			{modern("no/such").post(request("no/such")), "404", "-32601"},
			{modern("work").post(request("whoami")), "400", "Mcp-Method is missing, or does not match"},
			{modern("whoami").post(`{"id":1,"method":"whoami"}`), "400", "-32602"},
			{p.post(request("whoami")), "400", "Mcp-Protocol-Version is missing"},
			{serve(t, &server.HTTP{SkipHeaderChecks: true}, new(demo)).post(request("whoami")), "200", `"modern":true`},
			{modern(wire.Listen).with("Accept", "application/json").post(request(wire.Listen)), "200", "needs text/event-stream"},
		} {
			if !strings.HasPrefix(tc.got, tc.status) || !strings.Contains(tc.got, tc.want) {
				t.Errorf("case %d: got %s, want %s and %s", i, tc.got, tc.status, tc.want)
			}
		}
	})
}

func TestASessionBelongsToOneHandlerUntilItIsDeleted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := new(demo)
		p := serve(t, new(server.HTTP), h).initialized()
		kit.Contains(t, p.post(`{"id":1,"method":"whoami"}`), `"name":"editor"`)
		elsewhere := p
		elsewhere.path = "/other"
		kit.Contains(t, elsewhere.post(ping), "404 ")

		p.post(`{"id":1,"method":"resources/subscribe","params":{"uri":"alias://dir"}}`)
		replaced, stream, call := p.start(http.MethodGet, ""), p.start(http.MethodGet, ""), p.start(http.MethodPost, hang)
		h.announce()
		kit.Contains(t, stream.take(), "alias://dir/file", wire.ToolsChanged)
		if got := replaced.take(); got != "200 :\n\n(end)" {
			t.Errorf("the earlier stream got %q", got)
		}

		kit.Contains(t, p.start(http.MethodDelete, "").take(), "200 ")
		kit.Contains(t, stream.take(), "(end)")
		kit.Contains(t, call.take(), `"connected":false`)
		if kit.Contains(t, p.post(ping), "404 ", "send initialize again"); h.subscribed.Load() != 0 {
			t.Error("the subscription outlived its session")
		}
	})
}

func TestTheLeastRecentlyUsedSessionMakesRoom(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, h := new(server.HTTP), new(demo)
		p := serve(t, s, h)
		used, idle := p.initialized(), p.initialized()
		time.Sleep(time.Second)
		used.post(ping)
		for range 4095 {
			s.Serve(httptest.NewRecorder(), httptest.NewRequest(http.MethodPost, "/", strings.NewReader(expand(initialize))), h)
		}
		kit.Contains(t, used.post(ping), "200 ")
		kit.Contains(t, idle.post(ping), "404 ")
	})
}

func TestACancellationHitsOnlyItsOwnClientsRequest(t *testing.T) {
	for stateless, want := range map[bool]string{false: "200 (end)", true: `200 {"jsonrpc":"2.0","id":1,"result":{"connected":true}}(end)`} {
		synctest.Test(t, func(t *testing.T) {
			anonymous := serve(t, &server.HTTP{Stateless: stateless}, new(demo))
			a, b := anonymous.initialized(), anonymous.initialized()
			ofA := a.start(http.MethodPost, hang)
			others := []*output{b.start(http.MethodPost, hang), anonymous.start(http.MethodPost, hang), anonymous.start(http.MethodPost, hang)}
			a.post(cancelOne)
			anonymous.post(cancelOne)
			if got, rest := ofA.take(), others[0].take()+others[1].take()+others[2].take(); got != want || rest != "" {
				t.Errorf("stateless %t: the cancelled request got %q, and the others %q", stateless, got, rest)
			}
		})
	}
}

func TestAStatelessServersClientNeverNoticesARestart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		before := serve(t, &server.HTTP{Stateless: true}, new(demo)).initialized()
		after := serve(t, &server.HTTP{Stateless: true}, new(demo))
		after.header = before.header
		kit.Contains(t, after.post(`{"id":1,"method":"whoami"}`), `"name":"editor"`)
		kit.Contains(t, after.start(http.MethodGet, "").take(), "405 ")
		kit.Contains(t, after.start(http.MethodDelete, "").take(), "204 ")
	})
}

func TestAResponseBecomesAStreamOnlyWhenItMust(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := serve(t, &server.HTTP{KeepAlive: 15 * time.Second}, new(demo))
		const work, answer = `{"id":1,"method":"work","params":{"_meta":{"progressToken":7}}}`, `{"jsonrpc":"2.0","id":1,"result":{}}`
		kit.Contains(t, p.post(work), "200 event: message\n", `"progressToken":7`, "data: "+answer+"\n\n(end)")
		kit.Contains(t, p.with("Accept", "application/json").post(work), "200 "+answer)

		slow := p.start(http.MethodPost, `{"id":1,"method":"sleep"}`)
		time.Sleep(time.Minute)
		if got := slow.take(); got != "200 :\n\n:\n\nevent: message\ndata: "+answer+"\n\n(end)" {
			t.Errorf("40 s of silence gave %q", got)
		}
	})
}

func TestABatchRunsSideBySideUnlessItIsOrdered(t *testing.T) {
	for ordered, took := range map[bool]time.Duration{false: 40 * time.Second, true: 80 * time.Second} {
		synctest.Test(t, func(t *testing.T) {
			began := time.Now()
			response := serve(t, &server.HTTP{Ordered: ordered}, new(demo)).do(t.Context(), http.MethodPost, `[{"id":1,"method":"sleep"},{"id":2,"method":"sleep"}]`)
			defer response.Body.Close()
			body, _ := io.ReadAll(response.Body)
			if ids := gjson.GetBytes(body, "#.id").Raw; ids != "[1,2]" || time.Since(began) != took {
				t.Errorf("ordered %t: got %s after %v", ordered, body, time.Since(began))
			}
		})
	}
}

func TestOnlyAClientWithASessionCanBeAsked(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const ask = `{"id":1,"method":"ask"}`
		p := serve(t, new(server.HTTP), new(demo))
		kit.Contains(t, p.post(ask), server.ErrCannotAsk.Error())

		p = p.initialized()
		call := p.start(http.MethodPost, ask)
		p.post(`{"id":` + gjson.Get(call.take(), "id").Raw + `,"result":{"action":"accept"}}`)
		kit.Contains(t, call.take(), `"id":1,"result":{"action":"accept"}`)

		call = p.start(http.MethodPost, ask)
		id := gjson.Get(call.take(), "id").Raw
		p.post(cancelOne)
		kit.Contains(t, call.take(), wire.Cancelled, id)
	})
}

func TestAClientThatStopsReadingIsDropped(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		response := serve(t, new(server.HTTP), new(demo)).do(t.Context(), http.MethodPost, `{"id":1,"method":"flood"}`)
		defer response.Body.Close()
		time.Sleep(time.Minute)
		if read, err := io.Copy(io.Discard, response.Body); err == nil || read > 1<<20 {
			t.Errorf("it could still read %d bytes (%v)", read, err)
		}
	})
}

func TestAnAcceptedRequestGets102IfItAsks(t *testing.T) {
	for prefer, want := range map[string]int{wire.PreferProcessing: http.StatusProcessing, "": 0} {
		synctest.Test(t, func(t *testing.T) {
			statuses := make(chan int, 1)
			ctx, cancel := context.WithTimeout(t.Context(), time.Second)
			defer cancel()
			ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{Got1xxResponse: func(status int, _ textproto.MIMEHeader) error {
				statuses <- status
				return nil
			}})
			_ = serve(t, new(server.HTTP), new(demo)).with(wire.HeaderPrefer, prefer).do(ctx, http.MethodPost, hang).Body.Close()
			synctest.Wait()
			if close(statuses); <-statuses != want {
				t.Errorf("with %q, want the status %d", prefer, want)
			}
		})
	}
}
