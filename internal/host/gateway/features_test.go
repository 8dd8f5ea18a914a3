package gateway_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/tidwall/gjson"

	"perch/internal/host"
	"perch/internal/rpc"
	kit "perch/internal/testkit"
)

// inBothEras hosts the same server as "old" and as "new".
func inBothEras(t *testing.T) *fixture {
	t.Helper()
	return start(t, "name: old, protocol: 2025-06-18, "+kit.EverythingServer(t), "name: new, protocol: 2026-07-28, "+kit.EverythingServer(t))
}

var eras = []string{rpc.LastLegacy, rpc.Modern}

// converse makes a call, answers each question as the client's era has it, and returns the result's text.
func (c *client) converse(tool, arguments string, answer func(question gjson.Result) string) string {
	c.t.Helper()
	params := rpc.ObjectOf([]byte(callOf(tool, arguments)))
	for reply := c.send(rpc.CallTool, string(params.JSON())); ; {
		switch message := reply.next(); {
		case message.Get("method").Exists():
			c.post(fmt.Sprintf(`{"jsonrpc":"2.0","id":%s,"result":%s}`, message.Get("id").Raw, answer(message)))
		case message.Get("result.resultType").Str == rpc.InputRequired:
			answers := map[string]json.RawMessage{}
			for key, question := range message.Get("result.inputRequests").ForEach {
				answers[key.Str] = json.RawMessage(answer(question))
			}
			reply = c.send(rpc.CallTool, string(params.With("inputResponses", answers).With("requestState", message.Get("result.requestState").Str).JSON()))
		default:
			return textOf(message)
		}
	}
}

const (
	named   = `{"action":"accept","content":{"username":"wren","name":"wren"}}`
	sampled = `{"role":"assistant","model":"m","content":{"type":"text","text":"a sampled wren"}}`
)

func TestQuestionsPassBetweenTheEras(t *testing.T) {
	t.Parallel()
	f := inBothEras(t)
	for _, era := range eras {
		c := f.connect("/mcp", era, allCapabilities)
		for tool, arguments := range map[string]string{
			"old__test_elicitation": `{"message":"who?"}`, "old__test_sampling": `{"prompt":"say"}`,
			"new__test_input_required_result_elicitation": "{}", "new__test_input_required_result_sampling": "{}",
		} {
			kit.Contains(t, tool+": "+c.converse(tool, arguments, func(question gjson.Result) string {
				return map[string]string{rpc.Elicit: named, rpc.Sample: sampled}[question.Get("method").Str]
			}), "wren")
		}
	}
}

func TestAParkedCallTakesOnlyItsOwnStateOnce(t *testing.T) {
	t.Parallel()
	c := inBothEras(t).connect("/mcp/old", rpc.Modern, allCapabilities)
	resume := func(tool, state, responses string) gjson.Result {
		return c.ask(rpc.CallTool, fmt.Sprintf(`{"name":%q,"arguments":{"message":"who?"},"requestState":%q,"inputResponses":%s}`, tool, state, responses))
	}
	first := resume("test_elicitation", "", "{}").Get("result.requestState").Str
	kit.Contains(t, textOf(resume("test_elicitation", first+"x", "{}")), "requestState")
	kit.Contains(t, textOf(resume("test_sampling", first, "{}")), "requestState")
	again := resume("test_elicitation", first, "{}").Get("result")
	kit.Contains(t, again.Get("inputRequests.question.params.message").Str, "who?")
	kit.Contains(t, textOf(resume("test_elicitation", first, "{}")), "requestState")
	kit.Contains(t, textOf(resume("test_elicitation", again.Get("requestState").Str, `{"question":`+named+`}`)), "wren")
}

func TestAQuestionThatCouldBeAnothersGoesToTheDashboard(t *testing.T) {
	t.Parallel()
	f := inBothEras(t)
	a, b := f.connect("/mcp/old", rpc.LastLegacy, allCapabilities), f.connect("/mcp/old", rpc.LastLegacy, allCapabilities)
	if question := a.send(rpc.CallTool, callOf("test_elicitation", `{"message":"for a"}`)).next(); question.Get("params.message").Str != "for a" {
		t.Fatalf("a got %s", question)
	}
	// While a's call runs, nothing shows whose the next question is.
	kit.Contains(t, b.call("test_elicitation", `{"message":"for b"}`), "action=cancel")

	defer f.host.Desk.Attend()()
	f.host.Desk.Sampler = func(context.Context, json.RawMessage) (json.RawMessage, error) { return json.RawMessage(sampled), nil }
	for tool, arguments := range map[string]string{"test_elicitation": `{"message":"for b"}`, "test_sampling": `{"prompt":"for b"}`} {
		go func() {
			if pending := f.awaitQuestion(); strings.Contains(string(pending.Params), "for b") {
				_ = f.host.Desk.Reply(pending.ID, host.Reply{Answer: host.Answer{Allow: true}, Elicited: json.RawMessage(named)})
			}
		}()
		kit.Contains(t, b.call(tool, arguments), "wren")
	}
}

func TestEachClientGetsItsOwnProgress(t *testing.T) {
	t.Parallel()
	f := inBothEras(t)
	var calling sync.WaitGroup
	for _, era := range eras {
		for _, server := range []string{"old", "new", "old", "new"} {
			c := f.connect("/mcp", era, allCapabilities)
			calling.Go(func() {
				all := c.send(rpc.CallTool, `{"name":"`+server+`__test_tool_with_progress","_meta":{"progressToken":"mine"}}`).all()
				if strings.Count(all, `"progressToken":"mine"`) != 3 || strings.Count(all, rpc.Progress) != 3 || !strings.Contains(all, `"result"`) {
					t.Errorf("a client of %s got from %s:\n%s", era, server, all)
				}
			})
		}
	}
	calling.Wait()
}

func TestLogsFollowEachClientsLevel(t *testing.T) {
	t.Parallel()
	f := inBothEras(t)
	for _, server := range []string{"old", "new"} {
		for level, want := range map[string]int{"debug": 3, "error": 0} {
			legacy := f.connect("/mcp", rpc.LastLegacy, "{}")
			legacy.ask(rpc.SetLogLevel, `{"level":"`+level+`"}`)
			for _, c := range []*client{legacy, f.connect("/mcp", rpc.Modern, "{}")} {
				all := c.send(rpc.CallTool, fmt.Sprintf(`{"name":"%s__test_tool_with_logging","_meta":{%q:%q}}`, server, rpc.MetaLogLevel, level)).all()
				if strings.Count(all, rpc.Log) != want {
					t.Errorf("a client of %s at %s got from %s:\n%s", c.revision, level, server, all)
				}
			}
		}
	}
}

func TestPromptsAndResourcesOfAllServersAreReached(t *testing.T) {
	t.Parallel()
	f := inBothEras(t)
	const alias = "perch-server://new/"
	for _, era := range eras {
		c := f.connect("/mcp", era, "{}")
		for _, step := range [][3]string{
			{rpc.Prompts.Method, "", `"new__test_simple_prompt"`},
			{rpc.GetPrompt, `{"name":"new__test_prompt_with_arguments","arguments":{"arg1":"wren","arg2":"b"}}`, "wren"},
			{rpc.GetPrompt, `{"name":"test_simple_prompt"}`, "prompts are named"},
			{rpc.Resources.Method, "", `"` + alias + `test://static-text"`},
			{rpc.Templates.Method, "", `"` + alias + `test://template/{id}/data"`},
			{rpc.ReadResource, `{"uri":"test://static-text"}`, "static text"},
			{rpc.ReadResource, `{"uri":"test://template/77/data"}`, "ID: 77"},
			{rpc.ReadResource, `{"uri":"` + alias + `test://template/78/data"}`, "ID: 78"},
			{rpc.ReadResource, `{"uri":"other://x"}`, "not found"},
			{rpc.Complete, `{"ref":{"type":"ref/prompt","name":"old__test_prompt_with_arguments"},"argument":{"name":"arg1","value":""}}`, `"completion"`},
			{rpc.Complete, `{"ref":{"type":"ref/resource","uri":"test://template/{id}/data"},"argument":{"name":"id","value":""}}`, `"completion"`},
		} {
			kit.Contains(t, c.ask(step[0], step[1]).Raw, step[2])
		}
	}
}

func TestNoticesReachThoseWhoAskedAcrossARestart(t *testing.T) {
	t.Parallel()
	f := inBothEras(t)
	const ofOld, ofNew = "test://watched-resource", "perch-server://new/test://watched-resource"
	legacy, bystander := f.connect("/mcp", rpc.LastLegacy, "{}"), f.connect("/mcp", rpc.LastLegacy, "{}")
	legacy.ask(rpc.Subscribe, `{"uri":"`+ofNew+`"}`)
	streams := map[string]*reply{
		ofNew: legacy.do(http.MethodGet, "", legacy.header),
		ofOld: f.connect("/mcp", rpc.Modern, "{}").send(rpc.Listen, `{"notifications":{"toolsListChanged":true,"resourceSubscriptions":["`+ofOld+`"]}}`),
	}
	unasked := bystander.do(http.MethodGet, "", bystander.header)
	kit.Must(t, f.host.Restart("old"))
	kit.Must(t, f.host.Restart("new"))
	for uri, stream := range streams {
		var before []string
		message := stream.next()
		for ; message.Get("method").Str != rpc.ResourceUpdated; message = stream.next() {
			before = append(before, message.Raw)
		}
		if kit.Contains(t, fmt.Sprint(before), rpc.ToolsChanged); message.Get("params.uri").Str != uri {
			t.Errorf("got %s, want a change of %s", message, uri)
		}
	}
	bystander.do(http.MethodDelete, "", bystander.header)
	kit.Lacks(t, unasked.all(), rpc.ResourceUpdated)
}
