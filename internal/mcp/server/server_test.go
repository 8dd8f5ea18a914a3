package server_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"perch/internal/mcp/server"
	"perch/internal/mcp/wire"
	kit "perch/internal/testkit"
)

// demo is a handler with a method for each thing that a handler can do.
type demo struct {
	watchers   sync.Map
	subscribed atomic.Int32
}

func (*demo) Describe(context.Context, *server.Request) (server.Info, error) {
	return server.Info{
		Implementation: wire.Object{}.With("name", "demo").With("version", "1"),
		Capabilities:   wire.ObjectOf([]byte(`{"tools":{"listChanged":true}}`)),
	}, nil
}

func (d *demo) Handle(ctx context.Context, r *server.Request) (json.RawMessage, error) {
	switch r.Method {
	case "whoami":
		return wire.Object{}.With("name", r.Client.Name).With("modern", r.Modern).JSON(), nil
	case "work":
		r.Progress(1, 2, "halfway")
	case "sleep":
		time.Sleep(40 * time.Second)
	case "hang":
		r.Accept()
		<-ctx.Done()
		return wire.Object{}.With("connected", r.Connected.Err() == nil).JSON(), nil
	case "ask":
		return r.Ask(ctx, wire.Elicit, wire.Empty)
	case "flood":
		params := wire.Object{}.With("data", strings.Repeat(".", 1<<20)).JSON()
		for r.Notify(wire.Log, params) {
		}
		<-ctx.Done()
	case "announce":
		d.announce()
	case wire.ReadResource:
		return nil, wire.Errorf(wire.CodeResourceNotFound, "no such resource")
	default:
		return nil, wire.Errorf(wire.CodeMethodNotFound, "no such method")
	}
	return wire.Empty, nil
}

func (d *demo) announce() {
	for send := range d.watchers.Range {
		for _, n := range [][3]string{
			{"", wire.ToolsChanged}, {"", wire.ToolsChanged}, {"", wire.PromptsChanged},
			{"a", wire.ResourceUpdated, `{"uri":"x://dir/file"}`}, {"a", wire.ResourceUpdated, `{"uri":"x://dirt"}`}, {"b", wire.ResourceUpdated, `{"uri":"x://dir"}`},
			{"a", wire.Log, `{"level":"info"}`}, {"a", wire.Log, `{"level":"error"}`},
		} {
			(*send.(*func(server.Notification)))(server.Notification{Source: n[0], Method: n[1], Params: []byte(n[2])})
		}
	}
}

func (d *demo) Watch(_ context.Context, _ *server.Request, send func(server.Notification)) (func(), error) {
	d.watchers.Store(&send, nil)
	return func() { d.watchers.Delete(&send) }, nil
}

func (d *demo) Subscribe(_ context.Context, _ *server.Request, uri string) (server.Subscription, error) {
	if uri != "alias://dir" {
		return server.Subscription{}, errors.New("no such resource")
	}
	d.subscribed.Add(1)
	return server.Subscription{Source: "a", URI: "x://dir", Stop: func() { d.subscribed.Add(-1) }}, nil
}

func (*demo) WantLogs(context.Context, *server.Request) {}

// expand writes out what the tests abbreviate.
var expand = strings.NewReplacer(
	`{"id"`, `{"jsonrpc":"2.0","id"`, `{"method"`, `{"jsonrpc":"2.0","method"`,
	"META", `"`+wire.MetaRevision+`":"`+wire.Modern+`","`+wire.MetaCapabilities+`":{},"`+wire.MetaClientInfo+`":{"name":"editor"}`,
	"INFO", `"_meta":{"`+wire.MetaServerInfo+`":`+string(wire.Identity().JSON())+`}`,
	"IDENTITY", string(wire.Identity().JSON()),
).Replace

const initialize = `{"id":0,"method":"initialize","params":{"protocolVersion":"2025-06-18","clientInfo":{"name":"editor"}}}`

// output collects what a server writes.
type output struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (o *output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.Write(p)
}

// take returns what has come after a second, which is longer than any debounce.
func (o *output) take() string {
	time.Sleep(time.Second)
	o.mu.Lock()
	defer o.mu.Unlock()
	defer o.text.Reset()
	return o.text.String()
}

// TestTranscripts plays the files in testdata over stdio. In them, ">" is sent, "<" is expected, and the rest is comment.
func TestTranscripts(t *testing.T) {
	for _, name := range []string{"legacy", "modern"} {
		t.Run(name, func(t *testing.T) {
			steps := strings.Split(expand(kit.Read("testdata/"+name+".txt")), "\n> ")
			if len(steps) < 2 {
				t.Fatal("the transcript is empty")
			}
			synctest.Test(t, func(t *testing.T) {
				stdin, in := io.Pipe()
				defer in.Close()
				out, handler := new(output), new(demo)
				go func() { _ = (&server.Stdio{In: stdin, Out: out}).Serve(t.Context(), handler) }()
				for _, step := range steps[1:] {
					sent, rest, _ := strings.Cut(step+"\n", "\n")
					_, _ = io.WriteString(in, sent+"\n")
					var want strings.Builder
					for line := range strings.Lines(rest) {
						if expected, found := strings.CutPrefix(line, "< "); found {
							want.WriteString(expected)
						}
					}
					if diff := cmp.Diff(want.String(), out.take()); diff != "" {
						t.Errorf("after %s:\n%s", sent, diff)
					}
				}
				if n := handler.subscribed.Load(); n != 0 {
					t.Errorf("%d subscriptions were never stopped", n)
				}
			})
		})
	}
}

func TestCallsInFlightHaveAMinuteAfterTheInputEnds(t *testing.T) {
	for request, want := range map[string]struct {
		took     time.Duration
		answered bool
	}{
		`{"id":1,"method":"sleep"}`: {40 * time.Second, true},
		`{"id":1,"method":"hang"}`:  {time.Minute, false},
		`{"id":1,"method":"subscriptions/listen","params":{"_meta":{META}}}`: {0, false},
	} {
		synctest.Test(t, func(t *testing.T) {
			out, began := new(output), time.Now()
			kit.Must(t, (&server.Stdio{In: strings.NewReader(expand(initialize + "\n" + request)), Out: out}).Serve(t.Context(), new(demo)))
			if took, got := time.Since(began), out.take(); took != want.took || strings.Contains(got, `"id":1`) != want.answered {
				t.Errorf("%s took %v, and gave %s", request, took, got)
			}
		})
	}
}

func TestAnOrderedRequestWaitsUntilTheLastIsAcceptedOrForASecond(t *testing.T) {
	for method, held := range map[string]bool{"hang": false, "sleep": true} {
		synctest.Test(t, func(t *testing.T) {
			out, lines := new(output), initialize+"\n"+`{"id":1,"method":"`+method+`"}`+"\n"+`{"id":2,"method":"ping"}`
			go func() {
				time.Sleep(time.Second / 2)
				_ = (&server.Stdio{In: strings.NewReader(expand(lines)), Out: out, Ordered: true}).Serve(t.Context(), new(demo))
			}()
			if first, second := out.take(), out.take(); strings.Contains(first, `"id":2`) == held || !strings.Contains(first+second, `"id":2`) {
				t.Errorf("behind %s came %q, and then %q", method, first, second)
			}
			time.Sleep(2 * time.Minute)
		})
	}
}

func TestAFailedWriteEndsTheServer(t *testing.T) {
	stdin, in := io.Pipe()
	defer in.Close()
	out, stdout := io.Pipe()
	_ = out.Close()
	go func() { _, _ = io.WriteString(in, expand(initialize)+"\n") }()
	if err := (&server.Stdio{In: stdin, Out: stdout}).Serve(t.Context(), new(demo)); !errors.Is(err, io.ErrClosedPipe) {
		t.Errorf("got %v", err)
	}
}
