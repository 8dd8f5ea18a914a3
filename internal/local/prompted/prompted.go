// Package prompted gives tools to a model whose chat template has no place for
// them. The tools are described in the prompt, and a reply that begins like a
// call is generated again under a JSON schema of the tools, so that its name
// and arguments are always valid. An answer stays free text: a small model that
// is made to answer inside JSON answers badly, and calls tools for a greeting.
package prompted

import (
	"context"
	"encoding/json"
	"strings"
	"unicode"

	"perch/internal/local/chat"
)

// Model adds tools to Plain.
type Model struct{ Plain chat.Model }

// callTemperature is used unless the request sets one: a small model that is
// sampled freely forgets its tools.
const callTemperature = 0.1

// longestCall bounds a call's tokens, since a grammar does not stop a model from rambling in a string.
const longestCall = 2048

// Chat implements [chat.Model].
func (m Model) Chat(ctx context.Context, request chat.Request, emit func(chat.Delta)) (chat.Outcome, error) {
	tools := request.Tools
	request.Messages, request.Tools = rewrite(request), nil
	if len(tools) == 0 {
		return m.Plain.Chat(ctx, request, emit)
	}
	if request.Temperature == nil {
		request.Temperature = new(callTemperature)
	}
	switch {
	case request.MustCall:
	case request.Schema != nil:
		return chat.Outcome{}, chat.Invalid("this model cannot take tools and a response format in one request; send one of them")
	default:
		if outcome, wantsCall, err := m.answer(ctx, request, emit); !wantsCall {
			return outcome, err
		}
	}
	return m.call(ctx, request, tools, emit)
}

// answer streams a free reply, unless it turns out to begin a call.
func (m Model) answer(ctx context.Context, request chat.Request, emit func(chat.Delta)) (outcome chat.Outcome, wantsCall bool, err error) {
	ctx, abandon := context.WithCancel(ctx)
	defer abandon()
	held, verdict := "", undecided
	outcome, err = m.Plain.Chat(ctx, request, func(delta chat.Delta) {
		if verdict == undecided && delta.Text != "" {
			held += delta.Text
			delta.Text, verdict = held, classify(held)
		}
		switch {
		case verdict == isCall:
			abandon()
		case verdict == isAnswer || delta.Text == "":
			emit(delta)
		}
	})
	if verdict == undecided && held != "" {
		emit(chat.Delta{Text: held})
	}
	return outcome, verdict == isCall, err
}

func (m Model) call(ctx context.Context, request chat.Request, tools []chat.Tool, emit func(chat.Delta)) (chat.Outcome, error) {
	request.MustCall, request.Schema, request.Stop = false, callSchema(tools), nil
	request.NoThinking = true // thinking is not bound by the schema, and would use up the tokens
	if request.MaxTokens == 0 {
		request.MaxTokens = longestCall
	}
	var reply strings.Builder
	outcome, err := m.Plain.Chat(ctx, request, func(delta chat.Delta) { reply.WriteString(delta.Text) })
	if err != nil {
		return outcome, err
	}
	var call writtenCall
	outcome.CutOff = json.Unmarshal([]byte(reply.String()), &call) != nil // the schema admits nothing else
	if !outcome.CutOff {
		emit(chat.Delta{Call: &chat.Call{ID: chat.NewID("call_"), Name: call.Tool, Arguments: string(call.Arguments)}})
	}
	return outcome, nil
}

type verdict int

const (
	undecided verdict = iota
	isCall
	isAnswer
)

// classify looks at the start of a reply.
func classify(start string) verdict {
	start = strings.Map(func(r rune) rune {
		if unicode.IsSpace(r) {
			return -1
		}
		return r
	}, start)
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
