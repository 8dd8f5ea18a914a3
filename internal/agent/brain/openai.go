package brain

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"reflect"
	"strings"

	"github.com/tidwall/gjson"
)

// OpenAI is a model behind an OpenAI-compatible Chat Completions API.
type OpenAI struct{ Endpoint }

// Respond implements [Brain].
func (b OpenAI) Respond(ctx context.Context, request Request, emit func(Delta)) (Reply, error) {
	var answer openAIAnswer
	answer.text = prose{tools: request.Tools, emit: func(delta Delta) {
		answer.reasoning.WriteString(delta.Reasoning)
		emit(delta)
	}}
	ended, err := b.stream(ctx, exchange{
		route: openAIRoute, header: b.header(), body: b.body(request), concessions: openAIConcessions,
		emit: emit, receive: answer.receive,
	})
	calls, signatures := answer.calls.whole()
	text, written := answer.text.end(err == nil && len(calls) == 0)
	calls = append(calls, written...)
	reply := Reply{
		Message: Message{Role: Assistant, Text: text, Reasoning: answer.reasoning.String()},
		CutOff:  answer.finish == "length",
		Usage:   answer.usage,
	}
	switch {
	case err != nil:
		return reply, err
	case answer.finish == "" && text == "" && reply.Reasoning == "" && len(calls) == 0:
		return reply, fmt.Errorf("the brain %s sent no answer; check that its URL is that of an OpenAI-compatible API", b.Name)
	case answer.finish == "" && !ended:
		return reply, brokeOff(b.Name)
	case answer.finish == "content_filter":
		emit(Delta{Notice: filteredNotice})
		return reply, nil
	}
	reply.Calls = calls
	if answer.reasoningField != "" || len(answer.details)+len(signatures) > 0 {
		reply.Replay = &Replay{To: b.origin(), ReasoningField: answer.reasoningField, Blocks: answer.blocks(), Calls: signatures}
	}
	return reply, nil
}

// Models lists the models that the API offers.
func (b OpenAI) Models(ctx context.Context) ([]string, error) {
	return b.models(ctx, openAIRoute, b.header())
}

func (b OpenAI) header() http.Header {
	if b.Key == "" {
		return http.Header{}
	}
	return http.Header{"Authorization": {"Bearer " + b.Key}}
}

// openAIAnswer gathers the chunks of a stream.
type openAIAnswer struct {
	text           prose
	reasoning      strings.Builder
	reasoningField string
	details        []object
	calls          callAssembler
	finish         string
	usage          Usage
}

func (a *openAIAnswer) receive(chunk gjson.Result) (took bool) {
	choice := chunk.Get("choices.0")
	said := choice.Get("[delta,message].0")
	for _, field := range []string{"reasoning_content", "reasoning"} {
		if thought := said.Get(field).Str; thought != "" && !took {
			a.reasoningField, took = field, true
			a.text.emit(Delta{Reasoning: thought})
		}
	}
	for _, detail := range said.Get("reasoning_details").Array() {
		a.addDetail(detail)
		took = true
	}
	for _, part := range said.Get("content").Array() {
		if text := cmp.Or(part.Str, part.Get("text").Str); text != "" {
			a.text.write(text)
			took = true
		}
	}
	a.text.write(said.Get("refusal").Str)
	for _, piece := range said.Get("tool_calls").Array() {
		a.calls.add(piece)
		took = true
	}
	a.finish = cmp.Or(choice.Get("finish_reason").Str, a.finish)
	if usage := chunk.Get("usage"); usage.IsObject() {
		a.usage = Usage{
			PromptTokens: int(usage.Get("prompt_tokens").Int()), AnswerTokens: int(usage.Get("completion_tokens").Int()),
			CachedTokens: int(cmp.Or(usage.Get("prompt_tokens_details.cached_tokens").Int(), usage.Get("prompt_cache_hit_tokens").Int())),
		}
	}
	return took
}

// addDetail joins the pieces of a block of reasoning, which its signature covers whole.
func (a *openAIAnswer) addDetail(piece gjson.Result) {
	detail, _ := piece.Value().(object)
	if !a.continuesDetail(detail) {
		a.details = append(a.details, object{})
	}
	block := a.details[len(a.details)-1]
	for name, value := range detail {
		switch {
		case name == "text" || name == "summary":
			earlier, _ := block[name].(string)
			block[name] = earlier + piece.Get(name).Str
		case block[name] == nil || value != nil && value != "":
			block[name] = value
		}
	}
}

// continuesDetail reports whether a piece has the type and the index of the last block. Encrypted data comes whole.
func (a *openAIAnswer) continuesDetail(piece object) bool {
	if len(a.details) == 0 || piece["data"] != nil || piece["index"] == nil {
		return false
	}
	last := a.details[len(a.details)-1]
	return reflect.DeepEqual(last["type"], piece["type"]) && reflect.DeepEqual(last["index"], piece["index"])
}

func (a *openAIAnswer) blocks() (blocks []json.RawMessage) {
	for _, detail := range a.details {
		if block, err := json.Marshal(detail); err == nil {
			blocks = append(blocks, block)
		}
	}
	return blocks
}
