package prompted

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"perch/internal/llm"
	"perch/internal/plain"
	"perch/internal/toolschema"
)

// wantsNoWords reports whether words in the reply would only mean that the model makes no call.
func (o offer) wantsNoWords() bool {
	return len(o.listed) > 0 && (o.format.callsOnly || o.request.ToolChoice == llm.MustCall)
}

// choose shows the model its tools. If it calls none, it has declined, and any text of the reply has been shown as its answer.
// A call with wrong arguments goes back to it once.
func (m Model) choose(ctx context.Context, o offer, emit func(llm.Event)) (reply llm.Reply, declined bool, err error) {
	if o.format.callsOnly && o.fenced {
		o = o.withPythonListed()
	}
	request := o.plain()
	if request.MaxTokens == 1 { // the caller only wants the prompt counted, or cached
		reply, err = m.Plain.Chat(ctx, request, emit)
		return reply, false, err
	}
	for retried := false; ; retried = true {
		d, err := m.draft(ctx, o, request, emit)
		calls, readable := readCalls(d.filter.rest())
		switch isCall := err == nil && d.cell() == "" && looksLikeCall(d.filter.rest()); {
		case !isCall && o.wantsNoWords():
			d.Text = ""
			return d.Reply, d.Finish != llm.CutOff, err
		case !isCall:
			return d.asAnswer(o), false, err
		case !readable && d.Finish == llm.CutOff:
			d.Text = d.filter.end("")
			return d.Reply, false, nil
		}
		d.Text = strings.TrimSpace(d.filter.end(""))
		checked, fault := o.check(calls, func(text string) { emit(llm.Event{Notice: text}) })
		switch {
		case !readable || fault != nil && o.format.untrained:
			reply, err = m.boundCall(ctx, o)
			if !refusesSchema(err) {
				reply.Text, reply.Reasoning = d.Text, d.Reasoning
				return reply, false, err
			}
			fault = cmp.Or(fault, errors.New("it is not valid JSON"))
		case fault == nil:
			d.Calls = checked
			if len(checked) > 0 {
				d.Finish = llm.Complete
			}
			return d.Reply, len(checked) == 0, nil
		}
		if retried {
			return d.Reply, true, nil
		}
		emit(llm.Event{Notice: fmt.Sprintf("The model wrote a call that cannot be run (%v), and is told why.", fault)})
		request.Messages = append(slices.Clip(request.Messages),
			llm.Message{Role: llm.Assistant, Text: strings.TrimSpace(d.filter.markup.String())},
			llm.Message{Role: llm.User, Text: fmt.Sprintf("The call was not run: %v. Write it again. If I did not give a value that it needs, make no call.", fault)})
	}
}

// refusesSchema reports whether a request may have failed only because the server cannot bind a reply to a schema.
func refusesSchema(err error) bool {
	refusal, refused := errors.AsType[*llm.Error](err)
	return refused && refusal.Source != "" && refusal.BlamesRequest() && !errors.Is(err, llm.ErrTooLong)
}

// boundTokens bounds a call under a schema, since a grammar does not stop a model from rambling in a string.
const boundTokens = 2048

// boundCall has the model write one call of one of the listed tools, under a schema.
func (m Model) boundCall(ctx context.Context, o offer) (llm.Reply, error) {
	request := o.plain()
	request.Schema, request.Stop = callSchema(o.format.nameKey, o.listed), nil
	request.Effort = llm.NoThinking // thinking is not bound by the schema, and would use up the tokens
	request.MaxTokens = cmp.Or(request.MaxTokens, boundTokens)
	reply, err := m.Plain.Chat(ctx, request, llm.Discard)
	calls, readable := readCalls(reply.Text)
	reply.Message = llm.Message{Role: llm.Assistant}
	switch {
	case err != nil:
	case !readable: // the schema admits nothing else
		reply.Finish = llm.CutOff
	default:
		reply.Calls, reply.Finish = calls, llm.Complete
	}
	return reply, err
}

// callSchema admits a call of any one of tools. The name comes first, since the
// model writes the properties in their order.
func callSchema(nameKey string, tools []llm.Tool) json.RawMessage {
	branches := make([]string, len(tools))
	for i, tool := range tools {
		branches[i] = fmt.Sprintf(
			`{"type":"object","properties":{%[1]q:{"const":%s},"arguments":%s},"required":[%[1]q,"arguments"],"additionalProperties":false}`,
			nameKey, plain.JSON(tool.Name), toolschema.Simple(tool.Schema))
	}
	return json.RawMessage(`{"anyOf":[` + strings.Join(branches, ",") + `]}`)
}
