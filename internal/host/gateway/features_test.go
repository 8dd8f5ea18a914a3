package gateway_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/tidwall/gjson"

	"perch/internal/approval"
	"perch/internal/approval/form"
	"perch/internal/mcp/wire"
	kit "perch/internal/testkit"
	"perch/internal/testkit/llmtest"
)

// inBothEras hosts the same server as "old" and as "new".
func inBothEras(t *testing.T) *fixture {
	t.Helper()
	return start(t, "name: old, protocol: 2025-06-18, "+kit.EverythingServer(t), "name: new, protocol: 2026-07-28, "+kit.EverythingServer(t))
}

var eras = []string{wire.LastLegacy, wire.Modern}

// converse makes a call, answers each question as the client's era has it, and returns the result's text.
func (c *client) converse(tool, arguments string, answer func(question gjson.Result) string) string {
	c.t.Helper()
	params := wire.ObjectOf([]byte(callOf(tool, arguments)))
	for reply := c.send(wire.CallTool, string(params.JSON())); ; {
		switch message := reply.next(); {
		case message.Get("method").Exists():
			c.post(fmt.Sprintf(`{"jsonrpc":"2.0","id":%s,"result":%s}`, message.Get("id").Raw, answer(message)))
		case message.Get("result.resultType").Str == wire.InputRequired:
			answers := map[string]json.RawMessage{}
			for key, question := range message.Get("result.inputRequests").ForEach {
				answers[key.Str] = json.RawMessage(answer(question))
			}
			reply = c.send(wire.CallTool, string(params.With("inputResponses", answers).With("requestState", message.Get("result.requestState").Str).JSON()))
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
				return map[string]string{wire.Elicit: named, wire.Sample: sampled}[question.Get("method").Str]
			}), "wren")
		}
	}
}

func TestASuspendedCallTakesOnlyItsOwnStateOnce(t *testing.T) {
	t.Parallel()
	c := inBothEras(t).connect("/mcp/old", wire.Modern, allCapabilities)
	resume := func(tool, state, responses string) gjson.Result {
		return c.ask(wire.CallTool, fmt.Sprintf(`{"name":%q,"arguments":{"message":"who?"},"requestState":%q,"inputResponses":%s}`, tool, state, responses))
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
	a, b := f.connect("/mcp/old", wire.LastLegacy, allCapabilities), f.connect("/mcp/old", wire.LastLegacy, allCapabilities)
	if question := a.send(wire.CallTool, callOf("test_elicitation", `{"message":"for a"}`)).next(); question.Get("params.message").Str != "for a" {
		t.Fatalf("a got %s", question)
	}
	// While a's call runs, nothing shows whose the next question is.
	kit.Contains(t, b.call("test_elicitation", `{"message":"for b"}`), "action=cancel")

	defer f.host.Questions.Watch()()
	f.host.Sampler = llmtest.Saying("a wren").Open
	for tool, arguments := range map[string]string{"test_elicitation": `{"message":"for b"}`, "test_sampling": `{"prompt":"for b"}`} {
		go func() {
			if pending := f.awaitQuestion(); strings.Contains(kit.JSON(pending), "for b") {
				_ = f.host.Questions.Answer("", pending.ID, approval.Answer{Allow: true, Values: form.Values{"username": {"wren"}}})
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
				all := c.send(wire.CallTool, `{"name":"`+server+`__test_tool_with_progress","_meta":{"progressToken":"mine"}}`).all()
				if strings.Count(all, `"progressToken":"mine"`) != 3 || strings.Count(all, wire.Progress) != 3 || !strings.Contains(all, `"result"`) {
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
			legacy := f.connect("/mcp", wire.LastLegacy, "{}")
			legacy.ask(wire.SetLogLevel, `{"level":"`+level+`"}`)
			for _, c := range []*client{legacy, f.connect("/mcp", wire.Modern, "{}")} {
				all := c.send(wire.CallTool, fmt.Sprintf(`{"name":"%s__test_tool_with_logging","_meta":{%q:%q}}`, server, wire.MetaLogLevel, level)).all()
				if strings.Count(all, wire.Log) != want {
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
			{wire.Prompts.Method, "", `"new__test_simple_prompt"`},
			{wire.GetPrompt, `{"name":"new__test_prompt_with_arguments","arguments":{"arg1":"wren","arg2":"b"}}`, "wren"},
			{wire.GetPrompt, `{"name":"test_simple_prompt"}`, "prompts are named"},
			{wire.Resources.Method, "", `"` + alias + `test://static-text"`},
			{wire.Templates.Method, "", `"` + alias + `test://template/{id}/data"`},
			{wire.ReadResource, `{"uri":"test://static-text"}`, "static text"},
			{wire.ReadResource, `{"uri":"test://template/77/data"}`, "ID: 77"},
			{wire.ReadResource, `{"uri":"` + alias + `test://template/78/data"}`, "ID: 78"},
			{wire.ReadResource, `{"uri":"other://x"}`, "not found"},
			{wire.Complete, `{"ref":{"type":"ref/prompt","name":"old__test_prompt_with_arguments"},"argument":{"name":"arg1","value":""}}`, `"completion"`},
			{wire.Complete, `{"ref":{"type":"ref/resource","uri":"test://template/{id}/data"},"argument":{"name":"id","value":""}}`, `"completion"`},
		} {
			kit.Contains(t, c.ask(step[0], step[1]).Raw, step[2])
		}
	}
}

func TestNotificationsReachThoseWhoAskedAcrossARestart(t *testing.T) {
	t.Parallel()
	f := inBothEras(t)
	const ofOld, ofNew = "test://watched-resource", "perch-server://new/test://watched-resource"
	legacy, bystander := f.connect("/mcp", wire.LastLegacy, "{}"), f.connect("/mcp", wire.LastLegacy, "{}")
	legacy.ask(wire.Subscribe, `{"uri":"`+ofNew+`"}`)
	streams := map[string]*reply{
		ofNew: legacy.do(http.MethodGet, "", legacy.header),
		ofOld: f.connect("/mcp", wire.Modern, "{}").send(wire.Listen, `{"notifications":{"toolsListChanged":true,"resourceSubscriptions":["`+ofOld+`"]}}`),
	}
	unasked := bystander.do(http.MethodGet, "", bystander.header)
	kit.Must(t, f.host.Restart("old"))
	kit.Must(t, f.host.Restart("new"))
	for uri, stream := range streams {
		var before []string
		message := stream.next()
		for ; message.Get("method").Str != wire.ResourceUpdated; message = stream.next() {
			before = append(before, message.Raw)
		}
		if kit.Contains(t, fmt.Sprint(before), wire.ToolsChanged); message.Get("params.uri").Str != uri {
			t.Errorf("got %s, want a change of %s", message, uri)
		}
	}
	bystander.do(http.MethodDelete, "", bystander.header)
	kit.Lacks(t, unasked.all(), wire.ResourceUpdated)
}
