package eval

import (
	"fmt"
	"strings"
	"testing"

	"perch/internal/agent/history"
	"perch/internal/llm"
	"perch/internal/store"
	kit "perch/internal/testkit"
)

func TestPastTurnsThatSucceededBecomeCases(t *testing.T) {
	db, err := store.Open(t.Context(), kit.Home(t).Database())
	kit.Must(t, err)
	defer db.Close()
	chats := history.New(db)
	var many []string
	for n := range 30 {
		many = append(many, fmt.Sprint("other", n))
	}
	tools := offering("s", append(many, "add")...)
	_, _, err = FromHistory(t.Context(), chats, tools)
	kit.Fails(t, err, "no past turn")

	// turn stores a message, each call with its result, and an answer.
	turn := func(text string, refused bool, calls string) {
		messages := []history.Message{{Message: llm.Message{Role: llm.User, Text: text}}}
		for _, call := range callsOf(calls) {
			target := history.Call{Call: call}
			if parts := strings.Split(call.Name, "__"); len(parts) == 3 {
				target.Server, target.Tool = parts[1], parts[2]
			}
			messages = append(messages,
				history.Message{Message: llm.Message{Role: llm.Assistant, Calls: []llm.Call{call}}, Targets: []history.Call{target}},
				history.Message{Message: llm.Message{Role: llm.ToolRole, CallID: call.ID, Text: "from " + call.Name, IsError: refused}})
		}
		for _, message := range append(messages, history.Message{Message: llm.Message{Role: llm.Assistant, Text: "Done."}}) {
			kit.Must(t, chats.Append(t.Context(), "c", &message))
		}
	}
	turn("Hello.", false, "")
	turn("Declined.", true, `mcp__s__add {}`)
	turn("Python.", false, `mcp__python__execute_python {"code":"1"}`)
	turn("Gone.", false, `search_tools {};mcp__gone__add {}`)
	turn("Add it.", false, `search_tools {};mcp__s__add {"item":{"tags":["a","b"]}};mcp__s__other1 {}`)

	set, note, err := FromHistory(t.Context(), chats, tools)
	kit.Must(t, err)
	if len(set.Cases) != 1 || set.Cases[0].ID.String() != "c-5" || set.Cases[0].Kind != "s" {
		t.Fatalf("got %s", kit.JSON(set))
	}
	kit.Contains(t, note, "left out: 2")
	c := set.Cases[0].Call
	asked := llm.Transcript(c.Messages...)
	kit.Contains(t, asked, "Python.", "from mcp__gone__add", "Done.\n\nUser: Add it.")
	kit.Lacks(t, asked, "Declined.", "search_tools", "mcp__s__add")
	if len(c.Tools) != offeredTools || c.Tools[offeredTools-1].Name != "mcp__s__add" {
		t.Errorf("got the tools %s", kit.JSON(c.Tools))
	}
	expectVerdict(t, "the same call", c.Judge(callsOf(`mcp__s__add {"item":{"tags":["a","b"]}}`)), "")
	expectVerdict(t, "a part of it", c.Judge(callsOf(`mcp__s__add {"item":{"tags":"a"}}`)), `"item" is`)
}
