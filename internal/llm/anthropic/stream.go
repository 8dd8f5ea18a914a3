package anthropic

import (
	"cmp"
	"encoding/json"
	"strings"

	"github.com/tidwall/gjson"

	"perch/internal/llm"
	"perch/internal/llm/codec"
)

// Stream gathers the events of an answer, and passes its text and thinking on as they come.
type Stream struct {
	emit   func(llm.Event)
	blocks []*block
	stop   string
	usage  usage
	size   int
}

// usage counts the cached tokens apart from the other input.
type usage struct {
	Input        int `json:"input_tokens"`
	CacheRead    int `json:"cache_read_input_tokens"`
	CacheWritten int `json:"cache_creation_input_tokens"`
	Output       int `json:"output_tokens"`
}

type block struct {
	index     int64
	start     gjson.Result
	text      strings.Builder // or the thinking, or the arguments
	signature string
}

// NewStream returns a stream that has received nothing.
func NewStream(emit func(llm.Event)) *Stream { return &Stream{emit: emit} }

// Size is the bytes of the reply so far, with its thinking and calls.
func (s *Stream) Size() int { return s.size }

// Receive takes an event.
func (s *Stream) Receive(event gjson.Result) {
	index, delta := event.Get("index").Int(), event.Get("delta")
	switch event.Get("type").Str {
	case "message_start":
		s.count(event.Get("message.usage"))
	case "content_block_start":
		s.open(index, event.Get("content_block"))
	case "content_block_delta":
		for _, b := range s.blocks {
			if b.index == index {
				s.extend(b, delta)
			}
		}
	case "message_delta":
		s.count(event.Get("usage"))
		s.stop = cmp.Or(delta.Get("stop_reason").Str, s.stop)
	case "message_stop":
		s.stop = cmp.Or(s.stop, "end_turn")
	case "message": // from a server that does not stream
		for i, whole := range event.Get("content").Array() {
			s.open(int64(i), whole)
		}
		s.count(event.Get("usage"))
		s.stop = cmp.Or(event.Get("stop_reason").Str, "end_turn")
	}
}

func (s *Stream) open(index int64, start gjson.Result) {
	b := &block{index: index, start: start}
	s.blocks = append(s.blocks, b)
	s.size += codec.PartSize + len(start.Get("input").Raw) + len(start.Get("data").Raw)
	s.extend(b, start)
}

func (s *Stream) extend(b *block, piece gjson.Result) {
	event := llm.Event{Text: piece.Get("text").Str, Reasoning: piece.Get("thinking").Str}
	text, signature := event.Text+event.Reasoning+piece.Get("partial_json").Str, piece.Get("signature").Str
	b.text.WriteString(text)
	b.signature += signature
	s.size += len(text) + len(signature)
	if event != (llm.Event{}) {
		s.emit(event)
	}
}

// count takes an event's figures, which are totals so far. An event may leave some out, or at zero.
func (s *Stream) count(figures gjson.Result) {
	var now usage
	_ = json.Unmarshal([]byte(figures.Raw), &now) // a figure that cannot be read stays as it was
	s.usage = usage{
		Input: cmp.Or(now.Input, s.usage.Input), CacheRead: cmp.Or(now.CacheRead, s.usage.CacheRead),
		CacheWritten: cmp.Or(now.CacheWritten, s.usage.CacheWritten), Output: cmp.Or(now.Output, s.usage.Output),
	}
}

var finishes = map[string]llm.Finish{"max_tokens": llm.CutOff, "model_context_window_exceeded": llm.CutOff, "refusal": llm.Filtered}

// Finished reports whether the server has said why the answer ended.
func (s *Stream) Finished() bool { return s.stop != "" }

// Reply is the answer so far. origin is the [llm.Replay.To] of its signed thinking.
func (s *Stream) Reply(origin string) llm.Reply {
	reply := llm.Reply{
		Message: llm.Message{Role: llm.Assistant}, Finish: finishes[s.stop],
		Usage: llm.Usage{PromptTokens: s.usage.Input + s.usage.CacheRead + s.usage.CacheWritten, CachedTokens: s.usage.CacheRead, AnswerTokens: s.usage.Output},
	}
	var signed []json.RawMessage
	for _, b := range s.blocks {
		text := b.text.String()
		switch b.start.Get("type").Str {
		case "text":
			reply.Text += text
		case "thinking":
			reply.Reasoning += text
			if b.signature != "" {
				encoded, _ := json.Marshal(thinkingBlock(text, b.signature)) // only strings
				signed = append(signed, encoded)
			}
		case "redacted_thinking":
			signed = append(signed, json.RawMessage(b.start.Raw))
		case "tool_use":
			call := ReadCall(b.start)
			call.ID = cmp.Or(call.ID, llm.NewCallID())
			// A block opens with an empty input, which must not pass for the arguments of a call that was cut off.
			if text != "" || reply.Finish == llm.CutOff {
				call.Arguments = text
			}
			reply.Calls = append(reply.Calls, call)
		}
	}
	if len(signed) > 0 {
		reply.Replay = &llm.Replay{To: origin, Blocks: signed}
	}
	return reply
}
