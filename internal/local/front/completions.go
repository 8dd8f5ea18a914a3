package front

import (
	"cmp"
	"time"

	"perch/internal/httpx"
	"perch/internal/local/chat"
)

// completions is OpenAI's Chat Completions API.
type completions struct {
	Messages []struct {
		Role      string `json:"role"`
		Content   loose  `json:"content"`
		Reasoning string `json:"reasoning_content"`
		CallID    string `json:"tool_call_id"`
		Calls     []struct {
			ID       string
			Function struct{ Name, Arguments string }
		} `json:"tool_calls"`
	} `json:"messages"`
	Tools               loose              `json:"tools"`
	Functions           loose              `json:"functions"`
	ToolChoice          loose              `json:"tool_choice"`
	ParallelCalls       loose              `json:"parallel_tool_calls"`
	ResponseFormat      loose              `json:"response_format"`
	Stop                loose              `json:"stop"`
	MaxTokens           int                `json:"max_tokens"`
	MaxCompletionTokens int                `json:"max_completion_tokens"`
	ReasoningEffort     string             `json:"reasoning_effort"`
	LogitBias           map[string]float64 `json:"logit_bias"`
	N                   int                `json:"n"`
	Logprobs            bool               `json:"logprobs"`
	Stream              bool               `json:"stream"`
	StreamOptions       struct {
		IncludeUsage bool `json:"include_usage"`
	} `json:"stream_options"`
	chat.Sampling

	id        string
	created   int64
	callsSent int
}

func (c *completions) request() (chat.Request, error) {
	c.id, c.created = chat.NewID("chatcmpl-"), time.Now().Unix()
	request := chat.Request{
		Schema: readFormat(c.ResponseFormat.Result), Stop: c.Stop.strings(), Sampling: c.Sampling,
		MaxTokens: max(0, cmp.Or(c.MaxCompletionTokens, c.MaxTokens)), NoThinking: c.ReasoningEffort == "none",
	}
	if c.N > 1 || c.Logprobs || len(c.LogitBias) > 0 || c.Functions.IsArray() {
		return request, chat.Invalid(`"n" above 1, "logprobs", "logit_bias" and "functions" are not supported; use "tools" for functions`)
	}
	for _, given := range c.Messages {
		message, err := readContent(given.Role, given.Content.Result)
		if err != nil {
			return request, err
		}
		message.Reasoning, message.CallID = given.Reasoning, given.CallID
		for _, call := range given.Calls {
			message.Calls = append(message.Calls, chat.Call{ID: call.ID, Name: call.Function.Name, Arguments: call.Function.Arguments})
		}
		request.Messages = append(request.Messages, message)
	}
	err := readTools(&request, c.Tools.Result, c.ToolChoice.Result)
	return request, err
}

func (c *completions) delivery() delivery {
	return delivery{streamed: c.Stream, oneCall: c.ParallelCalls.isFalse()}
}

func (c *completions) envelope(kind string, choices ...any) object {
	return object{"id": c.id, "object": kind, "created": c.created, "model": ModelID, "choices": append([]any{}, choices...)}
}

func (c *completions) whole(said answer) any {
	message := object{"role": chat.Assistant, "content": said.text, "refusal": nil}
	if said.reasoning != "" {
		message["reasoning_content"] = said.reasoning
	}
	var calls []any
	for _, call := range said.calls {
		calls = append(calls, functionCall(call))
	}
	if len(calls) > 0 {
		message["tool_calls"] = calls
	}
	body := c.envelope("chat.completion", object{"index": 0, "message": message, "logprobs": nil, "finish_reason": finishReason(said)})
	body["usage"] = completionUsage(said)
	return body
}

func (c *completions) piece(events *httpx.Events, delta chat.Delta) {
	switch {
	case delta.Call != nil:
		call := functionCall(*delta.Call)
		call["index"] = c.callsSent
		c.callsSent++
		c.sendDelta(events, object{"tool_calls": []any{call}}, nil)
	case delta.Reasoning != "":
		c.sendDelta(events, object{"reasoning_content": delta.Reasoning}, nil)
	default:
		c.sendDelta(events, object{"content": delta.Text}, nil)
	}
}

func (c *completions) sendDelta(events *httpx.Events, delta object, finish any) {
	if !events.Started() {
		delta["role"] = chat.Assistant
	}
	events.Send("", c.envelope("chat.completion.chunk", object{"index": 0, "delta": delta, "finish_reason": finish}))
}

func (c *completions) end(events *httpx.Events, said answer) {
	c.sendDelta(events, object{}, finishReason(said))
	if c.StreamOptions.IncludeUsage {
		last := c.envelope("chat.completion.chunk")
		last["usage"] = completionUsage(said)
		events.Send("", last)
	}
	events.SendText("", "[DONE]")
}

func (c *completions) fail(events *httpx.Events, err error) {
	events.Send("", errorBody(statusOf(err), err))
}

func functionCall(call chat.Call) object {
	return object{"id": call.ID, "type": "function", "function": object{"name": call.Name, "arguments": call.Arguments}}
}

func finishReason(said answer) string {
	switch {
	case said.CutOff:
		return "length"
	case len(said.calls) > 0:
		return "tool_calls"
	default:
		return "stop"
	}
}

func completionUsage(said answer) object {
	return object{
		"prompt_tokens": said.PromptTokens, "completion_tokens": said.AnswerTokens, "total_tokens": said.PromptTokens + said.AnswerTokens,
		"prompt_tokens_details": object{"cached_tokens": said.CachedTokens},
	}
}
