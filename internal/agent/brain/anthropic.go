package brain

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"

	"github.com/tidwall/gjson"
)

// Anthropic is a model behind a Messages API.
type Anthropic struct{ Endpoint }

// Respond implements [Brain].
func (b Anthropic) Respond(ctx context.Context, request Request, emit func(Delta)) (Reply, error) {
	answer := anthropicAnswer{emit: emit}
	_, err := b.stream(ctx, exchange{
		route: anthropicRoute, header: b.header(), body: b.body(request), concessions: anthropicConcessions,
		emit: emit, receive: answer.receive,
	})
	reply := answer.reply(b.origin())
	switch {
	case err != nil:
	case answer.stop == "" && len(answer.blocks) == 0:
		err = fmt.Errorf("the brain %s sent no answer; check that its URL is that of an Anthropic-compatible API", b.Name)
	case answer.stop == "":
		err = brokeOff(b.Name)
	case answer.stop == "refusal":
		emit(Delta{Notice: filteredNotice})
	}
	if err != nil || answer.stop == "refusal" {
		reply.Calls, reply.Replay = nil, nil
	}
	return reply, err
}

// Models lists the models that the API offers.
func (b Anthropic) Models(ctx context.Context) ([]string, error) {
	return b.models(ctx, anthropicRoute, b.header())
}

func (b Anthropic) header() http.Header {
	header := http.Header{"Anthropic-Version": {"2023-06-01"}}
	if b.Key != "" {
		header.Set("X-Api-Key", b.Key)
	}
	return header
}

// anthropicAnswer gathers the events of a stream.
type anthropicAnswer struct {
	emit   func(Delta)
	blocks []*anthropicBlock
	stop   string

	fresh, cached, caching, written int64
}

type anthropicBlock struct {
	index     int64
	start     gjson.Result
	text      strings.Builder // or the thinking, or the arguments
	signature string
}

func (a *anthropicAnswer) receive(event gjson.Result) (took bool) {
	index, delta := event.Get("index").Int(), event.Get("delta")
	switch event.Get("type").Str {
	case "message_start":
		a.count(event.Get("message.usage"))
	case "content_block_start":
		a.open(index, event.Get("content_block"))
	case "content_block_delta":
		for _, block := range a.blocks {
			if block.index == index {
				a.extend(block, delta)
			}
		}
	case "message_delta":
		a.count(event.Get("usage"))
		a.stop = cmp.Or(delta.Get("stop_reason").Str, a.stop)
	case "message_stop":
		a.stop = cmp.Or(a.stop, "end_turn")
	case "message": // from a server that does not stream
		for i, block := range event.Get("content").Array() {
			a.open(int64(i), block)
		}
		a.count(event.Get("usage"))
		a.stop = cmp.Or(event.Get("stop_reason").Str, "end_turn")
	}
	return len(a.blocks) > 0
}

func (a *anthropicAnswer) open(index int64, start gjson.Result) {
	block := &anthropicBlock{index: index, start: start}
	a.blocks = append(a.blocks, block)
	a.extend(block, start)
}

func (a *anthropicAnswer) extend(block *anthropicBlock, piece gjson.Result) {
	delta := Delta{Text: piece.Get("text").Str, Reasoning: piece.Get("thinking").Str}
	block.text.WriteString(delta.Text + delta.Reasoning + piece.Get("partial_json").Str)
	block.signature += piece.Get("signature").Str
	if delta != (Delta{}) {
		a.emit(delta)
	}
}

// count takes the figures of an event, which are totals so far.
func (a *anthropicAnswer) count(usage gjson.Result) {
	a.fresh = cmp.Or(usage.Get("input_tokens").Int(), a.fresh)
	a.cached = cmp.Or(usage.Get("cache_read_input_tokens").Int(), a.cached)
	a.caching = cmp.Or(usage.Get("cache_creation_input_tokens").Int(), a.caching)
	a.written = cmp.Or(usage.Get("output_tokens").Int(), a.written)
}

func (a *anthropicAnswer) reply(origin string) Reply {
	reply := Reply{
		Message: Message{Role: Assistant},
		CutOff:  a.stop == "max_tokens" || a.stop == "model_context_window_exceeded",
		Usage:   Usage{PromptTokens: int(a.fresh + a.cached + a.caching), CachedTokens: int(a.cached), AnswerTokens: int(a.written)},
	}
	var signed []json.RawMessage
	for _, block := range a.blocks {
		text := block.text.String()
		switch block.start.Get("type").Str {
		case "text":
			reply.Text += text
		case "thinking":
			reply.Reasoning += text
			if block.signature != "" {
				encoded, _ := json.Marshal(object{"type": "thinking", "thinking": text, "signature": block.signature}) // only strings
				signed = append(signed, encoded)
			}
		case "redacted_thinking":
			signed = append(signed, json.RawMessage(block.start.Raw))
		case "tool_use":
			if text == "" && !reply.CutOff { // else the empty input that opens the block would pass for the arguments
				text = block.start.Get("input").Raw
			}
			reply.Calls = append(reply.Calls, Call{ID: cmp.Or(block.start.Get("id").Str, NewCallID()), Name: block.start.Get("name").Str, Arguments: text})
		}
	}
	if len(signed) > 0 {
		reply.Replay = &Replay{To: origin, Blocks: signed}
	}
	return reply
}
