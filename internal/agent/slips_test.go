package agent_test

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"perch/internal/agent"
	"perch/internal/approval"
	"perch/internal/llm"
	"perch/internal/llm/openai"
	"perch/internal/llm/prompted"
	kit "perch/internal/testkit"
	"perch/internal/testkit/llmtest"
	"perch/internal/tool"
)

// withTypedWrite gives the tool "write" a schema.
func withTypedWrite(t *testing.T) *world {
	w := newWorld(t)
	w.offer.Tools[1].InputSchema = []byte(`{"type":"object","required":["n"],"properties":{"n":{"type":"integer"},
		"at":{"type":"object","properties":{"tags":{"type":"array","items":{"type":"string"}}}}}}`)
	return w
}

// inTurn has the brain make each of calls in a reply of its own, and then answer.
func (w *world) inTurn(calls ...string) {
	w.reply = func(request llm.Request, _ func(llm.Event)) (llm.Reply, error) {
		if len(w.requests) > len(calls) || request.ToolChoice == llm.MustAnswer {
			return say("fine")
		}
		return say("", strings.Split(calls[len(w.requests)-1], ";")...)
	}
}

func TestThePersonApprovesTheConvertedArgumentsAndThoseRun(t *testing.T) {
	const written, converted = `{"n":"5","at":{"tags":7}}`, `{"n":5,"at":{"tags":["7"]}}`
	for _, call := range []string{"write " + written, `call_tool {"name":"write","arguments":` + written + `}`} {
		w, shown := withTypedWrite(t), ""
		w.onQuestion = func(_ *agent.Turn, event agent.Event) {
			shown = event.Call.Arguments + string(w.queue.Pending(w.chatID)[0].Arguments)
			kit.Must(t, w.decide(event.Question, approval.Answer{Allow: true}))
		}
		kit.Lacks(t, w.play(agent.Request{Prompt: "call " + call, Consent: agent.AskPerson}), "notice")
		if w.expectRan("write" + converted); shown != converted+converted {
			t.Errorf("the person saw %s", shown)
		}
	}
}

func TestACallThatCannotBeMendedGoesBackAndIsNotAskedAbout(t *testing.T) {
	for call, fault := range map[string]string{
		`write {}`:           `the argument "n" is required`,
		`write {"n":"five"}`: `the argument "n" must be an integer, not "five"`,
	} {
		w := withTypedWrite(t)
		w.inTurn(call, `write {"n":5}`)
		w.answerWith(approval.Answer{Allow: true})
		const retry = "notice(The model wrote a call that cannot be run, and is told why (retry 1 of 2).) "
		kit.Contains(t, w.play(agent.Request{Prompt: "hi", Consent: agent.AskPerson}), "prompt(hi) call() result(The call was not run: "+fault+".) "+retry+"call() approval()")
		kit.Contains(t, lastOf(w.requests[1]).Text, fault)
		kit.Contains(t, w.past(), retry)
		w.expectRan(`write{"n":5}`)
	}
}

func TestANearMissNameGetsTheClosestNamesAndNothingRuns(t *testing.T) {
	for name, want := range map[string]string{
		"mcp__s__missing_fils":    `there is no tool "mcp__s__missing_fils"; the closest are mcp__s__missing_files, mcp__t__missing_files, mcp__t__find_missing_files.)`,
		"missing_files":           "the closest are mcp__s__missing_files, mcp__t__missing_files",
		"write_missing_elsewhere": "the closest is mcp__s__write.)",
		"go_on_a_missing_voyage":  "; use one that is offered, or answer in words.)",
		"mcp__down__missing":      "result(the host lacks it) text(fine)",
	} {
		w := newWorld(t)
		w.offer.Absences = []string{`The server "down" is left out.`}
		w.addTool("t", "find_missing_files", "", `{}`)
		w.addTool("s", "missing_files", "", `{}`)
		w.addTool("t", "missing_files", "", `{}`)
		kit.Contains(t, w.send("call "+name), want)
		w.expectRan("")
	}
}

func TestSlipsAreBoundedOverTheWholeTurn(t *testing.T) {
	w := withTypedWrite(t)
	w.inTurn(`write {}`, `read {"a":1}`, `missing`, `read {"a":2}`, `write {"n":`, `read {"a":3}`)
	kit.Contains(t, w.send("hi"), "retry 1 of 2", "retry 2 of 2", "keeps writing calls that cannot be run, so it must now answer without tools.) text(fine) done()")
	w.expectRan(`read{"a":1} read{"a":2}`)
}

func TestCallsThatKeepFailingEnd(t *testing.T) {
	w := newWorld(t)
	w.result = func(context.Context, tool.Caller) tool.Result {
		return tool.Result{Text: "KeyError", IsError: len(w.ran) != 4}
	}
	w.reply = func(llm.Request, func(llm.Event)) (llm.Reply, error) {
		return say("again", fmt.Sprintf(`write {"n":%d}`, len(w.ran)))
	}
	if kit.Contains(t, w.send("hi"), "failed 4 times in a row"); len(w.ran) != 8 {
		t.Errorf("%d calls ran", len(w.ran))
	}
}

func TestACallThatTellsNothingNewEndsTheLoop(t *testing.T) {
	for calls, wantRun := range map[string]int{
		`read;read {"a":1}|read {"a":1}|write`:                    3,
		`read {"a":1,"b":2}|read { "b":2, "a":1 }|write`:          2,
		`write {"n":5}|write {"n":"5"}|read`:                      2,
		`read|write {"n":1}|read|write {"n":2}|read|read {"a":1}`: 5, // a change is worth one more look
		`read|read;read {"a":1}|read;read {"a":2}`:                5,
	} {
		w := withTypedWrite(t)
		w.inTurn(strings.Split(calls, "|")...)
		if w.send("hi"); len(w.ran) != wantRun {
			t.Errorf("of %s, these ran: %s", calls, w.ran)
		}
	}
}

func TestACallThatTheProviderCannotReadIsRetriedAndNoToolIsBlamed(t *testing.T) {
	const slip = `{"error":{"message":"tool call validation failed: parameters for tool mcp__s__read did not match schema","code":"tool_use_failed",` +
		`"failed_generation":"<function=mcp__s__read>an image of the context window"}}`
	fine := llmtest.Respond(200, `{"choices":[{"message":{"content":"fine"}}]}`)
	for want, handlers := range map[string][]http.HandlerFunc{
		"(retry 1 of 2).) text(fine) done()":       {llmtest.Respond(400, slip), fine},
		"text(Let me) fallback(The model wrote":    {llmtest.Events(`{"choices":[{"delta":{"content":"Let me"}}]}`, slip), fine},
		"answer without tools.) text(fine) done()": {llmtest.Respond(400, slip), llmtest.Events(slip), llmtest.Respond(500, "error parsing tool call: raw='{'"), fine},
		"answer without tools.) error(":            {llmtest.Respond(400, slip)},
	} {
		w := newWorld(t)
		var bodies []string
		for i, handler := range handlers {
			handlers[i] = llmtest.Recording(&bodies, handler)
		}
		w.model = openai.Client{Endpoint: llmtest.Serve(t, handlers...)}
		told := w.send("hi")
		kit.Contains(t, told, want)
		kit.Lacks(t, told, "refuses", "images")
		kit.Lacks(t, w.past(), "Let me")
		kit.Contains(t, bodies[1], "Your call was not run: tool call validation failed")
		if len(bodies) > 4 || gjson.Get(bodies[1], "tools").Raw != gjson.Get(bodies[0], "tools").Raw {
			t.Errorf("got the requests %s", bodies)
		}
	}
}

func TestACallThatIsWrittenAsTextRunsByAnyNameThatANativeOneMayHave(t *testing.T) {
	for _, servers := range []int{0, 70} { // of which the second puts the tools on demand
		for _, name := range []string{"write", "mcp__s__write"} {
			w := withTypedWrite(t)
			w.addServers(servers, 2, 10)
			w.model = prompted.Lenient{Model: w.script}
			w.reply = func(llm.Request, func(llm.Event)) (llm.Reply, error) {
				if len(w.requests) > 1 {
					return say("fine")
				}
				return say("<function=" + name + "><parameter=n>5</parameter></function></tool_call>")
			}
			kit.Contains(t, w.send("hi"), "prompt(hi) call() result(ok) text(fine) done()")
			w.expectRan(`write{"n":5}`)
		}
	}
}

func TestThoughtsBeforeALoneClosingTagAreNotTheAnswerAndAreNotSentBack(t *testing.T) {
	w := newWorld(t)
	var bodies []string
	thinks := llmtest.Events(`{"choices":[{"delta":{"content":"Let me weigh this.\n"}}]}`, `{"choices":[{"delta":{"content":"</think>\n\nFour."}}]}`, "[DONE]")
	w.model = prompted.Lenient{Model: openai.Client{Endpoint: llmtest.Serve(t, llmtest.Recording(&bodies, thinks))}}
	kit.Contains(t, w.send("hi"), "fallback(That was the model's reasoning; its answer follows.) reasoning(Let me weigh this.\n) text(Four.) done()")
	kit.Contains(t, w.past(), "prompt(hi) reasoning(Let me weigh this.\n) text(Four.) ")
	w.send("again")
	kit.Lacks(t, bodies[1], "weigh", "think")
}

func TestAVeryLongReplyIsShownWholeInFewEvents(t *testing.T) {
	const pieces = 100_001
	w := newWorld(t)
	w.reply = func(_ llm.Request, emit func(llm.Event)) (llm.Reply, error) {
		for _, piece := range []llm.Event{{Reasoning: "r"}, {Text: "t"}} {
			for range pieces {
				emit(piece)
			}
		}
		return say("end")
	}
	turn, err := w.Start(t.Context(), "test", agent.Request{Prompt: "hi"})
	kit.Must(t, err)
	kit.Must(t, turn.Follow(t.Context(), func([]agent.Event) {}))
	var shown strings.Builder
	for _, event := range turn.Events() {
		shown.WriteString(event.Text)
	}
	if events := len(turn.Events()); events > pieces/4 || shown.String() != "hi"+strings.Repeat("r", pieces)+strings.Repeat("t", pieces)+"end" {
		t.Errorf("got %d bytes in %d events", shown.Len(), events)
	}
}
