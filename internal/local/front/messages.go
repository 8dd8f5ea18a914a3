package front

import (
	"encoding/json"

	"github.com/tidwall/gjson"

	"perch/internal/httpx"
	"perch/internal/local/chat"
)

// messages is Anthropic's Messages API.
type messages struct {
	System   loose `json:"system"`
	Messages []struct {
		Role    string `json:"role"`
		Content loose  `json:"content"`
	} `json:"messages"`
	Tools        loose    `json:"tools"`
	ToolChoice   loose    `json:"tool_choice"`
	Thinking     loose    `json:"thinking"`
	OutputConfig loose    `json:"output_config"`
	Stop         []string `json:"stop_sequences"`
	MaxTokens    *int     `json:"max_tokens"`
	Stream       bool     `json:"stream"`
	chat.Sampling

	blocks   int    // begun so far
	openType string // of the block that is being streamed
}

func (m *messages) request() (chat.Request, error) {
	// In this API a model thinks only when asked to.
	thinking := m.Thinking.Get("type").Str
	request := chat.Request{
		Schema: readFormat(m.OutputConfig.Get("format")), Stop: m.Stop, Sampling: m.Sampling,
		NoThinking: thinking == "" || thinking == "disabled",
	}
	if m.MaxTokens != nil && *m.MaxTokens >= 0 {
		request.MaxTokens = max(1, *m.MaxTokens) // the engines cannot stop sooner
	}
	system, err := readContent(chat.System, m.System.Result)
	if err != nil {
		return request, err
	}
	if system.Text != "" {
		request.Messages = append(request.Messages, system)
	}
	for _, given := range m.Messages {
		read, err := readBlocks(given.Role, given.Content.Result)
		if err != nil {
			return request, err
		}
		request.Messages = append(request.Messages, read...)
	}
	err = readTools(&request, m.Tools.Result, m.ToolChoice.Result)
	return request, err
}

func (m *messages) delivery() delivery {
	return delivery{
		streamed: m.Stream,
		oneCall:  m.ToolChoice.Get("disable_parallel_tool_use").Bool(),
		mute:     m.MaxTokens != nil && *m.MaxTokens == 0,
	}
}

// readBlocks makes each tool result a message of its own, ahead of the rest.
func readBlocks(role string, content gjson.Result) (read []chat.Message, err error) {
	message := chat.Message{Role: role}
	for _, block := range content.Array() {
		switch block.Get("type").Str {
		case "thinking", "redacted_thinking":
			message.Reasoning += block.Get("thinking").Str
		case "tool_use":
			message.Calls = append(message.Calls, chat.Call{ID: block.Get("id").Str, Name: block.Get("name").Str, Arguments: block.Get("input").Raw})
		case "tool_result":
			var result chat.Message
			result, err = readContent(chat.ToolRole, block.Get("content"))
			result.CallID = block.Get("tool_use_id").Str
			read = append(read, result)
		default:
			err = addPart(&message, block)
		}
		if err != nil {
			return nil, err
		}
	}
	if len(read) == 0 || message.Text != "" || len(message.Images) > 0 {
		read = append(read, message)
	}
	return read, nil
}

func (m *messages) whole(said answer) any {
	content := []any{}
	if said.reasoning != "" {
		content = append(content, object{"type": "thinking", "thinking": said.reasoning, "signature": ""})
	}
	if said.text != "" {
		content = append(content, object{"type": "text", "text": said.text})
	}
	for _, call := range said.calls {
		if json.Valid([]byte(call.Arguments)) { // else it was cut off
			content = append(content, object{"type": "tool_use", "id": call.ID, "name": call.Name, "input": json.RawMessage(call.Arguments)})
		}
	}
	return anthropicMessage(content, stopReason(said), said)
}

func (m *messages) send(events *httpx.Events, kind string, event object) {
	if !events.Started() {
		events.Send("message_start", object{"type": "message_start", "message": anthropicMessage([]any{}, nil, answer{})})
	}
	event["type"] = kind
	events.Send(kind, event)
}

func (m *messages) piece(events *httpx.Events, delta chat.Delta) {
	block, change := object{"type": "text", "text": ""}, object{"type": "text_delta", "text": delta.Text}
	switch {
	case delta.Call != nil:
		block = object{"type": "tool_use", "id": delta.Call.ID, "name": delta.Call.Name, "input": object{}}
		change = object{"type": "input_json_delta", "partial_json": delta.Call.Arguments}
	case delta.Reasoning != "":
		block = object{"type": "thinking", "thinking": "", "signature": ""}
		change = object{"type": "thinking_delta", "thinking": delta.Reasoning}
	}
	if kind := block["type"].(string); kind != m.openType || delta.Call != nil {
		m.closeBlock(events)
		m.send(events, "content_block_start", object{"index": m.blocks, "content_block": block})
		m.blocks++
		m.openType = kind
	}
	m.send(events, "content_block_delta", object{"index": m.blocks - 1, "delta": change})
}

func (m *messages) closeBlock(events *httpx.Events) {
	if m.openType != "" {
		m.send(events, "content_block_stop", object{"index": m.blocks - 1})
	}
}

func (m *messages) end(events *httpx.Events, said answer) {
	m.closeBlock(events)
	m.send(events, "message_delta", object{"delta": object{"stop_reason": stopReason(said), "stop_sequence": nil}, "usage": messageUsage(said)})
	m.send(events, "message_stop", object{})
}

func (m *messages) fail(events *httpx.Events, err error) {
	events.Send("error", errorBody(statusOf(err), err))
}

func anthropicMessage(content []any, stop any, said answer) object {
	return object{
		"id": chat.NewID("msg_"), "type": "message", "role": chat.Assistant, "model": ModelID,
		"content": content, "stop_reason": stop, "stop_sequence": nil, "usage": messageUsage(said),
	}
}

func stopReason(said answer) string {
	switch {
	case said.CutOff:
		return "max_tokens"
	case len(said.calls) > 0:
		return "tool_use"
	default:
		return "end_turn"
	}
}

// messageUsage counts the cached tokens apart from the other input, as this API does.
func messageUsage(said answer) object {
	return object{
		"input_tokens": said.PromptTokens - said.CachedTokens, "output_tokens": said.AnswerTokens,
		"cache_read_input_tokens": said.CachedTokens, "cache_creation_input_tokens": 0,
	}
}
