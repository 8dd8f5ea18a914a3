package prompted_test

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"testing"

	"perch/internal/llm"
	"perch/internal/llm/prompted"
	kit "perch/internal/testkit"
	"perch/internal/testkit/llmtest"
)

var geometry = []llm.Tool{
	{Name: "mcp__geo__area", Description: "Gives an area. Of a square.", Schema: []byte(`{"properties":{"side":{"type":"number","description":"In metres."}},"required":["side"]}`)},
	{Name: "route", Schema: []byte(`{"properties":{"from":{"type":"string"},"to":{"type":"string"},"via":{"type":"string"},"by":{"enum":["bus","foot"]}},"required":["from","to"]}`)},
}

func asking(text string) llm.Request {
	request := llmtest.Asking(text)
	request.Tools = geometry
	return request
}

func TestEveryCallOfAReplyIsRead(t *testing.T) {
	const two, three = `{"name": "area", "arguments": {"side": "2"}}`, `{"name": "mcp__geo__area", "arguments": {"side": 3}}`
	for format, reply := range map[llm.CallFormat]string{
		llm.ArrayFormat:   "<tool_call>[" + two + ", " + three + "]</tool_call>",
		llm.HermesFormat:  "<tool_call>\n" + two + "\n</tool_call>\nAnd then:\n<tool_call>\n" + three + "\n</tool_call>",
		llm.GeneralFormat: "```json\n" + two + "\n" + three + "\n```\nThat should do.",
		llm.BriefFormat:   `{"tool": "area", "arguments": {"side": 2}}` + three + three,
	} {
		model := &plainModel{format: format, free: reply}
		if said, _ := ask(t, model, asking("Squares of 2 and 3 m?")); said != `CALL mcp__geo__area{"side":2}mcp__geo__area{"side": 3}` && format != llm.BriefFormat ||
			format == llm.BriefFormat && said != `CALL mcp__geo__area{"side": 2}mcp__geo__area{"side": 3}` || len(model.requests) != 1 {
			t.Errorf("%q: got %s after %d requests", format, said, len(model.requests))
		}
		if format != llm.BriefFormat {
			kit.Contains(t, model.requests[0].System, "Of a square.", "In metres.", `"bus"`)
		}
	}
}

func TestAModelThatWritesOnlyCallsAnswersWithoutItsTools(t *testing.T) {
	for first, want := range map[string]string{
		"<tool_call>[]</tool_call>":                                                              "Blue.",
		"The tools cannot answer that query.":                                                    "Blue.",
		`<tool_call>[{"name": "sky_colour", "arguments": {}}]</tool_call>`:                       "Blue.",
		`<tool_call>[{"name": "area", "arguments": {"side": 42}}]</tool_call>`:                   "NOTICE Blue.",
		`<tool_call>[{"name": "route", "arguments": {"from": "Ulm", "to": "Rome"}}]</tool_call>`: "NOTICE Blue.",
	} {
		model := &plainModel{format: llm.ArrayFormat, free: first, later: []string{"Blue."}}
		if said, reply := ask(t, model, asking("What colour is the sky?")); said != want || reply.Text != "Blue." || model.requests[1].System != "Be brief." {
			t.Errorf("after %s: got %q, by %+v", first, said, model.requests[1])
		}
	}
}

func TestAValueMayBeWorkedOut(t *testing.T) {
	for question, call := range map[string]string{
		"A side of 1,200 mm": `"area", "arguments": {"side": 1.2}`, "A side of five": `"area", "arguments": {"side": 5}`,
		"A side of ten": `"area", "arguments": {"side": 10}`, "从北京到上海": `"route", "arguments": {"from": "北京", "to": "上海"}`,
		"A 7m side": `"area", "arguments": {"side": 7}`, "A unit square": `"area", "arguments": {"side": 1}`,
		"From Ulm to the capital of Italy": `"route", "arguments": {"from": "Ulm", "to": "Rome"}`,
	} {
		if _, reply := ask(t, &plainModel{format: llm.ArrayFormat, free: `<tool_call>[{"name": ` + call + `}]</tool_call>`}, asking(question)); len(reply.Calls) != 1 {
			t.Errorf("%s: the call was dropped", question)
		}
	}
}

func TestAnOptionalValueThatIsMadeUpIsDropped(t *testing.T) {
	const call = `<tool_call>[{"name": "route", "arguments": {"from":"Ulm","to":"Rome","by":"bus","via":"Milan"}}]</tool_call>`
	for question, want := range map[string]string{"Ulm to Rome": `"by":"bus"}`, "Ulm to Rome, through Milan": `"by":"bus","via":"Milan"}`} {
		said, _ := ask(t, &plainModel{format: llm.ArrayFormat, free: call}, asking(question))
		kit.Contains(t, said, `CALL route{"from":"Ulm","to":"Rome",`+want)
	}
}

func TestAWrongCallGoesBackOnce(t *testing.T) {
	const wrong, right = `[{"name": "route", "arguments": {"from": "Ulm", "to": "Rome", "by": "air"}}]`, `[{"name": "route", "arguments": {"from":"Ulm","to":"Rome"}}]`
	model := &plainModel{format: llm.ArrayFormat, free: wrong, later: []string{right}}
	said, _ := ask(t, model, asking("Ulm to Rome"))
	kit.Contains(t, said, `NOTICE CALL route{"from":"Ulm","to":"Rome"}`)
	kit.Contains(t, kit.JSON(model.requests[1].Messages[2].Text), `the argument \"by\" must be`)

	model = &plainModel{format: llm.ArrayFormat, free: wrong, later: []string{wrong, "I cannot."}}
	if said, _ := ask(t, model, asking("Ulm to Rome")); said != "NOTICE NOTICE I cannot." {
		t.Errorf("got %q", said)
	}
}

func TestARepeatedCallBecomesAnAnswer(t *testing.T) {
	request := asking("A side of 2")
	request.Messages = append(request.Messages,
		llm.Message{Role: llm.Assistant, Calls: []llm.Call{{ID: "1", Name: "mcp__geo__area", Arguments: `{"side":2}`}}}, llm.Message{Role: llm.ToolRole, CallID: "1", Text: "4"})
	model := &plainModel{format: llm.ArrayFormat, free: `<tool_call>[{"name": "area", "arguments": {"side": 2}}]</tool_call>`, later: []string{"It is 4."}}
	if said, _ := ask(t, model, request); said != "It is 4." {
		t.Errorf("got %q", said)
	}
}

// unbound is an API that refuses every schema.
type unbound struct{ *plainModel }

func (m unbound) Chat(ctx context.Context, request llm.Request, emit func(llm.Event)) (llm.Reply, error) {
	if request.Schema != nil {
		return llm.Reply{}, &llm.Error{Source: "the brain old", Status: http.StatusBadRequest, Message: "response_format is unknown"}
	}
	return m.plainModel.Chat(ctx, request, emit)
}

func TestAnAPIWithoutSchemasIsToldToMendItsCall(t *testing.T) {
	model := unbound{&plainModel{free: `{"tool": "area", "arguments": {"side": }}`, later: []string{`{"tool": "area", "arguments": {"side":2}}`}}}
	reply, err := prompted.Model{Plain: model}.Chat(t.Context(), asking("A side of 2"), llm.Discard)
	kit.Must(t, err)
	kit.Contains(t, llmtest.Calls(t, reply), `mcp__geo__area{"side":2}`)
}

func TestAnAnswerInJSONIsNoCall(t *testing.T) {
	for _, answer := range []string{`{"name": "get_stock", "parameters": {}}`, "[" + strings.Repeat(`{"a": 1}, `, 2000) + "{}]"} {
		if said, reply := ask(t, &plainModel{free: answer}, asking("Some JSON, please")); said != answer || reply.Text != answer {
			t.Errorf("%.40s became %.40s, of %d bytes", answer, said, len(said))
		}
	}
}

func TestACallUnderTheGrammarIsCheckedToo(t *testing.T) {
	model := &plainModel{format: llm.ArrayFormat, free: "<tool_call>[{'name': 'area'}]", bound: `{"name": "mcp__geo__area", "arguments": {"side": 42}}`, later: []string{"Which?"}}
	if said, _ := ask(t, model, asking("Some square")); said != "NOTICE Which?" {
		t.Errorf("got %q", said)
	}
}

func TestNothingRunsOfAReplyThatFailedOrWasFiltered(t *testing.T) {
	for _, text := range []string{`{"tool": "area", "arguments": {"side": 2}}`, "```python\nprint(2)\n```"} {
		for finish, failure := range map[llm.Finish]error{llm.Filtered: nil, llm.Overlong: nil, llm.Complete: llm.ErrBrokeOff} {
			model := &llmtest.Fake{Reply: func(_ context.Context, _ llm.Request, emit func(llm.Event)) (llm.Reply, error) {
				emit(llm.Event{Text: text})
				return llm.Reply{Finish: finish}, failure
			}}
			request := withPython("A side of 2", false)
			request.Tools = append(request.Tools, geometry...)
			reply, err := prompted.Model{Plain: model}.Chat(t.Context(), request, llm.Discard)
			if len(reply.Calls) > 0 || reply.Finish != finish || !errors.Is(err, failure) {
				t.Errorf("%q: got %+v, %v", text, reply, err)
			}
		}
	}
}
