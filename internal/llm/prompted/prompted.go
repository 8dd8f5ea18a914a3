// Package prompted is the one place that helps a weak model to use tools. Both of
// its types are an [llm.Model] around any other.
//
// [Model] gives tools to a model whose chat template has no place for them. It
// describes them in the prompt, with examples. A reply that begins like a call is
// generated again under a JSON schema of the tools, so that its name and arguments
// are always valid. An answer stays free text: a small model that must answer
// inside JSON answers badly, and calls tools for a greeting.
//
// [Lenient] reads the calls and the thinking that a model wrote as markup, and its server passed on as text.
package prompted

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"perch/internal/llm"
	"perch/internal/toolschema"
)

// Model adds tools to a model that has none. That model must be able to obey a schema.
type Model struct{ Plain llm.Model }

const (
	// defaultTemperature is low, since a small model that is sampled freely forgets its tools.
	defaultTemperature = 0.1
	// longestCall bounds a call's tokens, since a grammar does not stop a model from rambling in a string.
	longestCall = 2048
)

// Profile implements [llm.Model].
func (m Model) Profile() llm.Profile {
	profile := m.Plain.Profile()
	profile.Tools = llm.PromptedTools
	return profile
}

// Chat implements [llm.Model].
func (m Model) Chat(ctx context.Context, request llm.Request, emit func(llm.Event)) (llm.Reply, error) {
	plain, tools := rewrite(request)
	if len(tools) == 0 {
		return m.Plain.Chat(ctx, plain, emit)
	}
	plain.Temperature = cmp.Or(plain.Temperature, new(defaultTemperature))
	switch {
	case request.ToolChoice == llm.MustCall:
	case request.Schema != nil:
		return llm.Reply{}, llm.Invalid("this model cannot take tools and a response format in one request; send one of them")
	default:
		reply, wantsCall, err := m.answer(ctx, plain, emit)
		if !wantsCall {
			return reply, err
		}
		call, err := m.call(ctx, plain, tools)
		call.Reasoning = reply.Reasoning
		return call, err
	}
	return m.call(ctx, plain, tools)
}

// answer streams a free reply. It gives that up as soon as it turns out to begin a call.
func (m Model) answer(ctx context.Context, request llm.Request, emit func(llm.Event)) (reply llm.Reply, wantsCall bool, err error) {
	ctx, abandon := context.WithCancel(ctx)
	defer abandon()
	held, verdict := "", undecided
	reply, err = m.Plain.Chat(ctx, request, func(event llm.Event) {
		if verdict == undecided && event.Text != "" {
			held += event.Text
			event.Text, verdict = held, classify(held)
		}
		switch {
		case verdict == isCall:
			abandon()
		case verdict == isAnswer || event.Text == "":
			emit(event)
		}
	})
	if verdict == undecided && held != "" {
		emit(llm.Event{Text: held})
	}
	return reply, verdict == isCall, err
}

// call has the model write one call of one of tools.
func (m Model) call(ctx context.Context, request llm.Request, tools []llm.Tool) (llm.Reply, error) {
	request.Schema, request.Stop = callSchema(tools), nil
	request.Effort = llm.NoThinking // thinking is not bound by the schema, and would use up the tokens
	request.MaxTokens = cmp.Or(request.MaxTokens, longestCall)
	reply, err := m.Plain.Chat(ctx, request, llm.Discard)
	text := reply.Text
	reply.Message = llm.Message{Role: llm.Assistant}
	if err != nil {
		return reply, err
	}
	var call struct {
		Tool      string
		Arguments json.RawMessage
	}
	if json.Unmarshal([]byte(text), &call) != nil { // the schema admits nothing else, so it was cut off
		reply.Finish = llm.CutOff
		return reply, nil
	}
	reply.Calls, reply.Finish = []llm.Call{{ID: llm.NewCallID(), Name: call.Tool, Arguments: string(call.Arguments)}}, llm.Complete
	return reply, nil
}

// callSchema admits a call of any one of tools. The name comes first, since the
// model writes the properties in their order.
func callSchema(tools []llm.Tool) json.RawMessage {
	branches := make([]string, len(tools))
	for i, tool := range tools {
		name, _ := json.Marshal(tool.Name) // a string
		branches[i] = fmt.Sprintf(
			`{"type":"object","properties":{"tool":{"const":%s},"arguments":%s},"required":["tool","arguments"],"additionalProperties":false}`,
			name, toolschema.Simple(tool.Schema))
	}
	return json.RawMessage(`{"anyOf":[` + strings.Join(branches, ",") + `]}`)
}

type verdict int

const (
	undecided verdict = iota
	isCall
	isAnswer
)

// classify tells from the start of a reply whether it is a call.
func classify(start string) verdict {
	start = strings.Join(strings.Fields(start), "")
	result := isAnswer
	for _, opening := range []string{`{"tool"`, "```json{\"tool\"", "```{\"tool\"", "<tool_call>"} {
		switch {
		case strings.HasPrefix(start, opening):
			return isCall
		case strings.HasPrefix(opening, start):
			result = undecided
		}
	}
	return result
}
