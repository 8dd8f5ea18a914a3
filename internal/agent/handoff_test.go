package agent_test

import (
	"errors"
	"fmt"
	"testing"

	"perch/internal/agent"
	"perch/internal/agent/history"
	"perch/internal/approval"
	"perch/internal/llm"
	kit "perch/internal/testkit"
)

func callStep(id, name, arguments string) llm.Event {
	return llm.Event{Step: &llm.Message{Role: llm.Assistant, Calls: []llm.Call{{ID: id, Name: name, Arguments: arguments}}}}
}

func resultStep(id, text string) llm.Event {
	return llm.Event{Step: &llm.Message{Role: llm.ToolRole, CallID: id, Text: text}}
}

func TestAHandedOffCallIsAskedAboutWithWhatWillReallyRun(t *testing.T) {
	w := newWorld(t)
	w.Is.Tools = llm.GatedServers
	var asked string
	w.onQuestion = func(_ *agent.Turn, event agent.Event) {
		asked += event.Call.ID + event.Call.Arguments
		kit.Must(t, w.decide(event.Question, approval.Answer{Allow: event.Call.ID == "b"}))
	}
	atGate := func(arguments string) string {
		return w.Call(t.Context(), "mcp__s__write", []byte(arguments), w.callerOf("mcp__s__write")).Text
	}
	w.reply = func(request llm.Request, emit func(llm.Event)) (llm.Reply, error) {
		kit.Contains(t, request.System+string(request.Servers["s"]), "mcp__s__write", "gated")
		early := make(chan string)
		go func() { early <- atGate(`{"n": 2}`) }() // before the brain has said so
		emit(callStep("a", "mcp__s__write", `{"n":1}`))
		emit(callStep("b", "mcp__s__write", `{"n":2}`))
		emit(resultStep("b", <-early))
		emit(resultStep("a", atGate(`{"n":1}`)))
		return say("fine")
	}
	kit.Contains(t, w.play(agent.Request{Prompt: "hi", Consent: agent.AskPerson}), "text(fine) done()")
	if w.expectRan(`write{"n": 2}`); asked != `b{"n":2}a{"n":1}` || w.callerOf != nil || len(w.last().Tools) > 0 {
		t.Errorf("the person was asked about %s; the handoff stands: %t", asked, w.callerOf != nil)
	}
	kit.Contains(t, w.past(), "prompt(hi) call() result(refused <nil>) call() result(ok) text(fine)")
}

func TestABrainThatDiesInAHandedOffCallLeavesAHistoryThatReplays(t *testing.T) {
	w := newWorld(t)
	w.Is.Tools = llm.DirectServers
	w.addTool("s", "c.d", "", "{}")
	w.addTool("guarded", "e", "", "{}")
	w.reply = func(request llm.Request, emit func(llm.Event)) (llm.Reply, error) {
		emit(callStep("a", "mcp__s__c_d", "{}"))
		return llm.Reply{}, errors.New("it died with " + string(request.Servers["s"]))
	}
	w.addBrain("next")
	kit.Contains(t, w.send("hi"), "notice(The server guarded is left out", "call() result(The turn was interrupted", "it died with direct", "text(fine) done()")
	kit.Contains(t, w.last().System, "mcp__s__c_d")
	page, err := w.Open(t.Context(), w.chatID, history.Span{})
	kit.Must(t, err)
	kit.Contains(t, kit.JSON(page.Past), `"server":"s","tool":"c.d"`)
}

func TestABrainThatCallsServersGetsToolsOnDemandPastItsBudget(t *testing.T) {
	w := newWorld(t)
	w.Is.Tools = llm.GatedServers
	for i := range 100 {
		w.addTool("many", fmt.Sprint("t", i), "", "{}")
	}
	var asked string
	w.onQuestion = func(_ *agent.Turn, event agent.Event) {
		asked = event.Call.ID + event.Call.Name
		kit.Must(t, w.decide(event.Question, approval.Answer{Allow: true}))
	}
	w.reply = func(request llm.Request, emit func(llm.Event)) (llm.Reply, error) {
		kit.Contains(t, string(request.Servers["s"])+request.System, "searchYou", "Find one with mcp__perch__search_tools")
		kit.Contains(t, lastOf(request).Text, "through mcp__perch__call_tool", "mcp__s__write")
		emit(callStep("a", "mcp__perch__call_tool", `{"name":"s__write","arguments":{"n":1}}`))
		emit(resultStep("a", w.Call(t.Context(), "mcp__s__write", []byte(`{"n":1}`), w.callerOf("mcp__s__write")).Text))
		return say("fine")
	}
	kit.Contains(t, w.play(agent.Request{Prompt: "write", Consent: agent.AskPerson}), "call() approval() decided() result(ok) text(fine)")
	if asked != "amcp__s__write" || len(w.last().Tools) > 0 {
		t.Errorf("the person was asked about %s, and the brain got the tools %s", asked, toolNames(w.last()))
	}
}

func TestAHandedOffRunawayEnds(t *testing.T) {
	w := newWorld(t)
	w.Is.Tools = llm.GatedServers
	w.reply = func(request llm.Request, emit func(llm.Event)) (llm.Reply, error) {
		if len(request.Servers) == 0 {
			return say("without tools")
		}
		for i := range 5 {
			emit(callStep(fmt.Sprint("id", i), "mcp__s__read", "{}"))
			emit(resultStep(fmt.Sprint("id", i), "ok"))
		}
		return llm.Reply{}, nil
	}
	kit.Contains(t, w.send("hi"), "prompt(hi) call() result(ok) call() result(ok) notice(The model repeats the same call, so it must now answer without tools.) text(without tools) done()")
}
