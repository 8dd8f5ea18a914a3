package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"

	kit "perch/internal/testkit"
)

func initialize(revision string) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":0,"method":"initialize","params":{"protocolVersion":%q,"capabilities":{},"clientInfo":{"name":"t","version":"0"}}}`, revision)
}

func toolCall(id int, name, arguments string) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":%d,"method":"tools/call","params":{"name":%q,"arguments":%s}}`, id, name, arguments)
}

// pipeToMCP writes lines and closes stdin, and returns the lines that came back as an array.
func (u *user) pipeToMCP(lines ...string) gjson.Result {
	u.t.Helper()
	cmd := u.command("mcp")
	cmd.Stdin = strings.NewReader(strings.Join(lines, "\n") + "\n")
	r := finish(cmd)
	replies := "[" + strings.ReplaceAll(strings.TrimSpace(r.out), "\n", ",") + "]"
	if r.code != 0 || !gjson.Valid(replies) || strings.Count(r.err, "\n") != strings.Count("\n"+r.err, "\n[perch-mcp] ") {
		u.t.Fatalf("got %+v", r)
	}
	return gjson.Parse(replies)
}

func TestPipedCallsAreAnsweredInEveryRevision(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	for asked, want := range map[string]string{
		"2024-11-05": "2024-11-05", "2025-03-26": "2025-03-26", "2025-06-18": "2025-06-18", "2025-11-25": "2025-11-25", "1999-01-01": "2025-11-25",
	} {
		for range 3 {
			replies := u.pipeToMCP(initialize(asked), toolCall(1, "status", "{}"))
			kit.Contains(t, replies.Get("[0.result.protocolVersion,1.result.structuredContent.server.state]").Raw, fmt.Sprintf(`[%q,"stopped"]`, want))
		}
	}
	batch := u.pipeToMCP(initialize("2025-03-26"), "["+toolCall(1, "logs", "{}")+`,{"jsonrpc":"2.0","method":"notifications/initialized"},{"jsonrpc":"2.0","id":2,"method":"ping"}]`)
	kit.Contains(t, batch.Get("[#,1.#]").Raw, "[2,2]")
}

func TestMalformedCallsGetTheirCodesAndTheServerGoesOn(t *testing.T) {
	t.Parallel()
	lines := []string{"\uFEFF" + initialize("2025-06-18") + " \r", `{"jsonrpc": "2.0", "id": 50, "meth`, `{"jsonrpc":"2.0","id":51,"method":"no/such"}`, `{"id":52}`}
	bad := [][2]string{
		{"no_such_tool", "{}"}, {"status", `{"verbose":true}`}, {"status", `[]`}, {"install", `{"port":0}`}, {"install", `{"port":65536}`},
		{"install", `{"port":80.5}`}, {"install", `{"wait_seconds":86401}`}, {"install", `{"backend":"tpu"}`}, {"install", `{"start":"yes"}`},
		{"start", `{"wait_seconds":7201}`}, {"start", `{"wait_seconds":-1}`}, {"logs", `{"lines":0}`}, {"logs", `{"lines":5001}`}, {"logs", `{"which":"../.env"}`},
	}
	for i, call := range bad {
		lines = append(lines, toolCall(i+1, call[0], call[1]))
	}
	replies := newUser(t).pipeToMCP(append(lines, toolCall(60, "start", "{}"), toolCall(61, "install", `{"model":"nonesuch"}`), toolCall(62, "logs", `{"lines":5000.0}`))...)
	for i, call := range bad {
		if reply := replies.Get(fmt.Sprintf("#(id==%d)", i+1)); reply.Get("error.code").Int() != -32602 {
			t.Errorf("%s got %s", call, reply)
		}
	}
	kit.Contains(t, replies.Get(`[#(error.code==-32700).id,#(id==51).error.code,#(id==52).error.code,#(id==62).result.structuredContent.lines]`).Raw, "[null,-32601,-32600,[]]")
	kit.Contains(t, replies.Get("#(id==5).error.message").Str, "port must be a whole number from 1 to 65535")
	kit.Contains(t, replies.Get("#(id==60).result").Raw, `"isError":true`, "no model is installed")
	kit.Contains(t, replies.Get("#(id==61).result").Raw, `"isError":true`, "there is no model")
}

// assistant is an MCP client of the newest revision, which checks every result against its tool's schema.
type assistant struct {
	*mcp.ClientSession
	t       *testing.T
	schemas map[string]*jsonschema.Resolved

	mu       sync.Mutex
	progress []float64
}

func (u *user) newAssistant() *assistant {
	u.t.Helper()
	a := &assistant{t: u.t, schemas: map[string]*jsonschema.Resolved{}}
	client := mcp.NewClient(&mcp.Implementation{Name: "test"}, &mcp.ClientOptions{
		ProgressNotificationHandler: func(_ context.Context, r *mcp.ProgressNotificationClientRequest) {
			a.mu.Lock()
			defer a.mu.Unlock()
			a.progress = append(a.progress, r.Params.Progress)
		},
	})
	var err error
	a.ClientSession, err = client.Connect(u.t.Context(), &mcp.CommandTransport{Command: u.command("mcp")}, nil)
	kit.Must(u.t, err)
	u.t.Cleanup(func() { _ = a.Close() })
	kit.Contains(u.t, a.InitializeResult().ProtocolVersion+a.InitializeResult().Instructions, "2026-07-28", "Ask before you download")
	listing, err := a.ListTools(u.t.Context(), nil)
	kit.Must(u.t, err)
	for _, tool := range listing.Tools {
		var schema jsonschema.Schema
		kit.Must(u.t, json.Unmarshal([]byte(kit.JSON(tool.OutputSchema)), &schema))
		a.schemas[tool.Name], err = schema.Resolve(nil)
		kit.Must(u.t, err)
		kit.Contains(u.t, kit.JSON(tool), "readOnlyHint")
		kit.Lacks(u.t, kit.JSON(tool.OutputSchema)+kit.JSON(tool.InputSchema), `"type":[`)
	}
	return a
}

func (a *assistant) try(ctx context.Context, name, arguments string) (*mcp.CallToolResult, error) {
	params := &mcp.CallToolParams{Name: name, Arguments: json.RawMessage(arguments)}
	params.SetProgressToken("p")
	return a.CallTool(ctx, params)
}

func (a *assistant) call(name, arguments string) gjson.Result {
	a.t.Helper()
	result, err := a.try(a.t.Context(), name, arguments)
	kit.Must(a.t, err)
	text := gjson.Parse(result.Content[0].(*mcp.TextContent).Text)
	if result.IsError || kit.JSON(text.Value()) != kit.JSON(gjson.Parse(kit.JSON(result.StructuredContent)).Value()) {
		a.t.Fatalf("%s gave %s", name, kit.JSON(result))
	}
	kit.Must(a.t, a.schemas[name].Validate(text.Value()))
	return text
}

func TestAnAssistantsTypicalSession(t *testing.T) {
	t.Parallel()
	u := newUserWithHub(t).withCatalog()
	u.hub.Add("o/best/best-Q4_K_M.gguf", weights)
	const shellPath = `{"version": 1, "path": "/from/the/shell"}`
	kit.Write(t, u.home.State("environment.json"), shellPath)
	a := u.newAssistant()

	machine := a.call("detect_hardware", `{"target_dir":"~/not/yet"}`)
	kit.Contains(t, machine.Get("[disk.path,vulkan,nvidia]").Raw, fmt.Sprintf("[%q,null,[]]", u.path("not", "yet")))
	advice, all := a.call("recommend_models", "{}"), a.call("recommend_models", `{"include_unfit":true}`)
	if advice.Get("recommended").Str != "best" || advice.Get("models.#").Int() >= all.Get("models.#").Int() || all.Get(`models.#(reason=="")`).Exists() {
		t.Errorf("got %s\nof %s", advice, all)
	}
	kit.Contains(t, a.call("status", "{}").Get("[config.model,install.running]").Raw, `["",false]`)

	installed := a.call("install", `{"model":"best","start":false,"wait_seconds":120}`)
	kit.Contains(t, installed.Get("[install.phase,install.done,server.state]").Raw, fmt.Sprintf(`["ready",%d,"stopped"]`, len(weights)))
	kit.Eventually(t, "the progress has risen to the size", func() bool {
		a.mu.Lock()
		defer a.mu.Unlock()
		return len(a.progress) > 1 && slices.IsSorted(a.progress) && slices.Max(a.progress) >= float64(len(weights))
	})
	kit.Contains(t, a.call("logs", `{"which":"install"}`).Get("[path,lines]").Raw, installed.Get("log").Raw, "Installed best")

	kit.Contains(t, kit.Read(u.home.State("environment.json")), shellPath)

	started := a.call("start", `{"wait_seconds":120,"open_browser":true}`)
	kit.Contains(t, started.Get("server.[state,urls.browser]").Raw, `["ready","http://localhost:`)
	kit.Contains(t, kit.Read(u.path("opened")), "token=")
	kit.Lacks(t, started.Raw, "token=")
	u.expectAnswerFrom("best-Q4_K_M.gguf")
	kit.Contains(t, a.call("status", "{}").Get("server.tokens_per_second").Raw, "42.5")
	kit.Contains(t, a.call("stop", "{}").Get("server.state").Str, "stopped")

	failed, err := a.try(t.Context(), "install", `{"model":"o/missing","wait_seconds":120}`)
	kit.Must(t, err)
	kit.Contains(t, kit.JSON(failed), `"isError":true`, `"phase":"error"`, "HF_TOKEN")
}

func TestTheInstallJobOutlivesItsAssistantAndResumesAfterDying(t *testing.T) {
	t.Parallel()
	u := newUserWithHub(t).withCatalog()
	held := make(chan struct{})
	release := sync.OnceFunc(func() { close(held) })
	defer release()
	u.hub.Fault(func(_ http.ResponseWriter, r *http.Request) bool {
		if strings.HasPrefix(r.Header.Get("Range"), "bytes=2097152-") {
			<-held
		}
		return false
	})
	pid := u.pipeToMCP(initialize("2025-06-18"), toolCall(1, "install", `{"model":"starter"}`)).Get("1.result.structuredContent.pid").Int()

	a := u.newAssistant()
	kit.Eventually(t, "a part is downloaded", func() bool { return a.call("status", "{}").Get("install.done").Int() > 2<<20 })
	refused, err := a.try(t.Context(), "install", "{}")
	kit.Must(t, err)
	kit.Contains(t, kit.JSON(refused), `"isError":true`, "another install is running")
	u.expectFailure(u.try("start"), 1, "an install is running")
	u.kill(int(pid))
	kit.Eventually(t, "the job shows as dead", func() bool { return u.status("install.[phase,running]") == `["interrupted",false]` })

	// A call that waits holds up no other, and its cancel leaves the job running.
	waiting, cancel := context.WithCancel(t.Context())
	var waiter sync.WaitGroup
	waiter.Go(func() { _, _ = a.try(waiting, "install", `{"wait_seconds":3600}`) })
	kit.Eventually(t, "it downloads again", func() bool { return a.call("status", "{}").Get("install.phase").Str == "download" })
	cancel()
	waiter.Wait()
	kit.Must(t, a.Close())
	release()
	kit.Eventually(t, "it has started", func() bool { return u.status("[install.phase,server.state]") == `["started","ready"]` })
	if served := u.hub.Served.Load(); served > int64(len(weights))*3/2 {
		t.Errorf("%d bytes were fetched for a file of %d", served, len(weights))
	}
}

func TestAnAssistantThatNamesARefusedRecommendationGetsAStandIn(t *testing.T) {
	t.Parallel()
	u := newUserWithHub(t).withCatalog()
	installed := u.newAssistant().call("install", `{"model":"best","start":false,"wait_seconds":120}`)
	kit.Contains(t, installed.Get("[install.phase,config.model,advice]").Raw, `["ready","starter",`, "The hub refused best")
}
