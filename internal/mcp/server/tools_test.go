package server_test

import (
	"context"
	"errors"
	"log"
	"os"
	"strings"
	"testing"

	"perch/internal/mcp/server"
	"perch/internal/mcp/wire"
	kit "perch/internal/testkit"
)

func ExampleFunc() {
	type terms struct {
		A int `json:"a"`
		B int `json:"b"`
	}
	type sum struct {
		Sum int `json:"sum"`
	}
	add := server.Func(server.Tool{Name: "add", Description: "Adds two numbers."}, func(_ context.Context, _ *server.Request, in terms) (sum, error) {
		return sum{in.A + in.B}, nil
	})
	tools := server.NewToolServer(server.Info{}, add)

	for _, params := range []string{`{"name":"add","arguments":{"a":1,"b":2}}`, `{"name":"add","arguments":{"a":1}}`} {
		_, _ = os.Stdout.Write(server.Respond(context.Background(), tools, wire.Message{ID: []byte("1"), Method: wire.CallTool, Params: []byte(params)}).Line())
	}
	// Output:
	// {"jsonrpc":"2.0","id":1,"result":{"content":[{"type":"text","text":"{\"sum\":3}"}],"structuredContent":{"sum":3}}}
	// {"jsonrpc":"2.0","id":1,"error":{"code":-32602,"message":"bad arguments for add: \"b\" is missing"}}
}

func request(t *testing.T, h server.Handler, method, params string) string {
	return string(server.Respond(t.Context(), h, wire.Message{ID: []byte("1"), Method: method, Params: []byte(params)}).Line())
}

func TestArgumentsAreCheckedAndGetTheirDefaults(t *testing.T) {
	tools := server.NewToolServer(server.Info{}, server.Tool{
		Name: "t",
		InputSchema: []byte(`{"type":"object","properties":{"id":{"type":"integer"},"lines":{"type":"integer","minimum":1,"maximum":9,"default":5},
			"wait":{"type":"number","minimum":0},"which":{"type":"string","enum":["a","b"]},"tags":{"type":"array","items":{"type":"string"}}}}`),
		Call: func(_ context.Context, _ *server.Request, arguments wire.Object) (wire.Object, error) {
			return arguments, nil
		},
	})
	for arguments, want := range map[string]string{
		`null`:                         `"result":{"lines":5}`,
		`{"lines":null,"unused":null}`: `"result":{"lines":5}`,
		`{"lines":7.0,"wait":1e999}`:   `"result":{"lines":7,"wait":1e999}`,
		`{"id":9007199254740993}`:      `"result":{"id":9007199254740993,"lines":5}`,
		`[]`:                           "they must be an object",
		`{"Lines":1}`:                  `is unknown; the tool takes id, lines, tags, wait, which`,
		`{"lines":1.5}`:                "lines must be a whole number from 1 to 9",
		`{"lines":1,"lines":10}`:       "lines must be a whole number from 1 to 9",
		`{"wait":-1}`:                  "wait must be a number, 0 or more",
		`{"which":"c"}`:                `which must be one of [\"a\" \"b\"]`,
		`{"tags":[1]}`:                 "tags must be as its schema says",
	} {
		got := request(t, tools, wire.CallTool, `{"name":"t","arguments":`+arguments+`}`)
		if !strings.Contains(got, want) || strings.Contains(got, "-32602") == strings.Contains(want, "result") {
			t.Errorf("%s gave %s, want %s", arguments, got, want)
		}
	}
	kit.Contains(t, request(t, tools, wire.CallTool, `{"name":"u"}`), "-32602", "unknown tool")
}

type report struct {
	Problem *string  `json:"problem"`
	Lines   []string `json:"lines"`
}

func (r report) Failed() bool { return r.Problem != nil }

func TestAFailureIsAResultAndAPanicAnError(t *testing.T) {
	tool := func(name string, run func() (report, error)) server.Tool {
		return server.Func(server.Tool{Name: name}, func(context.Context, *server.Request, struct{}) (report, error) { return run() })
	}
	tools := server.NewToolServer(server.Info{},
		tool("fails", func() (report, error) { return report{}, errors.New("no disk") }),
		tool("reports", func() (report, error) { return report{Problem: new("no hub")}, nil }),
		tool("panics", func() (report, error) { panic("oops") }))
	var logged strings.Builder
	tools.Log = log.New(&logged, "", 0)
	kit.Contains(t, request(t, tools, wire.CallTool, `{"name":"fails"}`), `"text":"no disk"`, `"isError":true`)
	kit.Contains(t, request(t, tools, wire.CallTool, `{"name":"reports"}`), `"structuredContent":{"problem":"no hub"`, `"isError":true`)
	kit.Contains(t, request(t, tools, wire.CallTool, `{"name":"panics"}`), "-32603", "oops")
	kit.Contains(t, logged.String(), "fails: no disk", "panics panicked: oops")

	listed := request(t, tools, wire.Tools.Method, "{}")
	kit.Contains(t, listed, `"anyOf":[{"type":"string"},{"type":"null"}]`)
	kit.Lacks(t, listed, `"type":[`)
}
