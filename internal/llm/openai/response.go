package openai

import (
	"cmp"
	"time"

	"perch/internal/llm"
	"perch/internal/llm/codec"

	"github.com/tidwall/gjson"
)

// Response is the server's side of one request to the Responses API. No conversation is stored.
type Response struct {
	body      responseBody
	id, model string
	created   int64

	sequence int
	finished []any       // the items that were streamed whole
	open     *outputItem // the one that is being streamed
}

type responseBody struct {
	Instructions  string         `json:"instructions"`
	Input         codec.Loose    `json:"input"`
	Tools         codec.Loose    `json:"tools"`
	ToolChoice    codec.Loose    `json:"tool_choice"`
	ParallelCalls codec.Loose    `json:"parallel_tool_calls"`
	Text          codec.Loose    `json:"text"`
	Reasoning     codec.Loose    `json:"reasoning"`
	MaxTokens     int            `json:"max_output_tokens"`
	Metadata      map[string]any `json:"metadata"`
	Stream        bool           `json:"stream"`
	llm.Sampling

	// These are refused.
	Previous     string      `json:"previous_response_id"`
	Conversation codec.Loose `json:"conversation"`
	Prompt       codec.Loose `json:"prompt"`
	Background   bool        `json:"background"`
	TopLogprobs  int         `json:"top_logprobs"`
}

// NewResponse returns an exchange whose answers name model.
func NewResponse(model string) *Response {
	return &Response{id: codec.NewID("resp_"), model: model, created: time.Now().Unix(), finished: []any{}}
}

// Read decodes the client's request.
func (r *Response) Read(data []byte) (request codec.Request, err error) {
	b := &r.body
	if err := codec.Decode(data, b); err != nil {
		return request, err
	}
	request.Stream, request.OneCall = b.Stream, b.ParallelCalls.Type == gjson.False
	request.Request = llm.Request{
		Schema: codec.ReadFormat(b.Text.Get("format")), MaxTokens: max(0, b.MaxTokens), Sampling: b.Sampling,
		Effort: llm.Effort(b.Reasoning.Get("effort").Str),
	}
	if b.Previous != "" || !b.Conversation.IsZero() || !b.Prompt.IsZero() || b.Background {
		return request, llm.Invalid("perch stores nothing; leave out previous_response_id, conversation, prompt and background, and send the whole conversation as input")
	}
	if b.TopLogprobs > 0 {
		return request, llm.Invalid(`"top_logprobs" is not supported`)
	}

	var messages []llm.Message
	if b.Instructions != "" {
		messages = append(messages, llm.Message{Role: codec.System, Text: b.Instructions})
	}
	for _, item := range b.Input.Array() {
		message, err := readItem(item)
		if err != nil {
			return request, err
		}
		messages = append(messages, message)
	}
	err = cmp.Or(request.SetTools(b.Tools.Result, b.ToolChoice.Result), request.SetMessages(messages))
	return request, err
}

func readItem(item gjson.Result) (llm.Message, error) {
	switch kind := item.Get("type").Str; {
	case item.Type == gjson.String:
		return llm.Message{Role: llm.User, Text: item.Str}, nil
	case kind == "" || kind == "message":
		return codec.ReadContent(llm.Role(item.Get("role").Str), item.Get("content"))
	case kind == "reasoning":
		return llm.Message{Role: llm.Assistant, Reasoning: item.Get("content.0.text").Str}, nil
	case kind == "function_call":
		call := llm.Call{ID: item.Get("call_id").Str, Name: item.Get("name").Str, Arguments: item.Get("arguments").Str}
		return llm.Message{Role: llm.Assistant, Calls: []llm.Call{call}}, nil
	case kind == "function_call_output":
		message, err := codec.ReadContent(llm.ToolRole, item.Get("output"))
		message.CallID = item.Get("call_id").Str
		return message, err
	default:
		return llm.Message{}, llm.Invalid("an input item of the type %q is not supported", kind)
	}
}
