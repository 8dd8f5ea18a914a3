package front

import (
	"time"

	"github.com/tidwall/gjson"

	"perch/internal/local/chat"
)

// responses is OpenAI's Responses API, without stored conversations.
type responses struct {
	Instructions  string         `json:"instructions"`
	Input         loose          `json:"input"`
	Tools         loose          `json:"tools"`
	ToolChoice    loose          `json:"tool_choice"`
	ParallelCalls loose          `json:"parallel_tool_calls"`
	Text          loose          `json:"text"`
	Reasoning     loose          `json:"reasoning"`
	MaxTokens     int            `json:"max_output_tokens"`
	Metadata      map[string]any `json:"metadata"`
	Stream        bool           `json:"stream"`
	chat.Sampling

	// These are refused.
	Previous     string `json:"previous_response_id"`
	Conversation loose  `json:"conversation"`
	Prompt       loose  `json:"prompt"`
	Background   bool   `json:"background"`
	TopLogprobs  int    `json:"top_logprobs"`

	id       string
	created  int64
	sequence int
	finished []any       // the items that were streamed whole
	open     *outputItem // the one that is being streamed
}

func (r *responses) request() (chat.Request, error) {
	r.id, r.created, r.finished = chat.NewID("resp_"), time.Now().Unix(), []any{}
	request := chat.Request{
		Schema: readFormat(r.Text.Get("format")), MaxTokens: max(0, r.MaxTokens), Sampling: r.Sampling,
		NoThinking: r.Reasoning.Get("effort").Str == "none",
	}
	if r.Previous != "" || r.Conversation.Type != gjson.Null || r.Prompt.Type != gjson.Null || r.Background {
		return request, chat.Invalid("perch stores nothing; leave out previous_response_id, conversation, prompt and background, and send the whole conversation as input")
	}
	if r.TopLogprobs > 0 {
		return request, chat.Invalid(`"top_logprobs" is not supported`)
	}
	if r.Instructions != "" {
		request.Messages = append(request.Messages, chat.Message{Role: chat.System, Text: r.Instructions})
	}
	for _, item := range r.Input.Array() {
		message, err := readItem(item)
		if err != nil {
			return request, err
		}
		request.Messages = append(request.Messages, message)
	}
	err := readTools(&request, r.Tools.Result, r.ToolChoice.Result)
	return request, err
}

func (r *responses) delivery() delivery {
	return delivery{streamed: r.Stream, oneCall: r.ParallelCalls.isFalse()}
}

func readItem(item gjson.Result) (chat.Message, error) {
	switch kind := item.Get("type").Str; {
	case item.Type == gjson.String:
		return chat.Message{Role: chat.User, Text: item.Str}, nil
	case kind == "" || kind == "message":
		return readContent(item.Get("role").Str, item.Get("content"))
	case kind == "reasoning":
		return chat.Message{Role: chat.Assistant, Reasoning: item.Get("content.0.text").Str}, nil
	case kind == "function_call":
		call := chat.Call{ID: item.Get("call_id").Str, Name: item.Get("name").Str, Arguments: item.Get("arguments").Str}
		return chat.Message{Role: chat.Assistant, Calls: []chat.Call{call}}, nil
	case kind == "function_call_output":
		message, err := readContent(chat.ToolRole, item.Get("output"))
		message.CallID = item.Get("call_id").Str
		return message, err
	default:
		return chat.Message{}, chat.Invalid("an input item of the type %q is not supported", kind)
	}
}
