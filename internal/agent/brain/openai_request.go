package brain

import (
	"cmp"

	"github.com/tidwall/gjson"
)

func (b OpenAI) body(request Request) object {
	body := object{"model": b.Model, "messages": b.messages(request), "stream": true, "stream_options": object{"include_usage": true}}
	var tools []object
	for _, tool := range request.Tools {
		tools = append(tools, object{"type": "function", "function": object{"name": tool.Name, "description": tool.Description, "parameters": tool.Schema}})
	}
	if len(tools) > 0 {
		body["tools"] = tools
		if request.NoCalls {
			body["tool_choice"] = "none"
		}
	}
	if limit := cmp.Or(request.MaxTokens, b.MaxTokens); limit > 0 {
		body["max_tokens"] = limit
	}
	if b.Reasoning != "" {
		body["reasoning_effort"] = b.Reasoning
	}
	if request.Temperature != nil {
		body["temperature"] = *request.Temperature
	}
	if len(request.Stop) > 0 {
		body["stop"] = request.Stop
	}
	return body
}

func (b OpenAI) messages(request Request) (messages []object) {
	if request.System != "" {
		messages = append(messages, object{"role": "system", "content": request.System})
	}
	var returned []Image
	for i, message := range request.Messages {
		switch message.Role {
		case Assistant:
			messages = append(messages, b.assistant(message))
		case User:
			messages = append(messages, openAIUser(message.Text, message.Images))
		case ToolRole:
			messages = append(messages, object{"role": ToolRole, "tool_call_id": wireID(message.CallID), "content": message.Text})
			// A result cannot hold images, and nothing may stand between two results.
			returned = append(returned, message.Images...)
			lastResult := i+1 == len(request.Messages) || request.Messages[i+1].Role != ToolRole
			if lastResult && len(returned) > 0 {
				messages = append(messages, openAIUser("The tools returned these images.", returned))
				returned = nil
			}
		}
	}
	return messages
}

func openAIUser(text string, images []Image) object {
	if len(images) == 0 {
		return object{"role": User, "content": text}
	}
	var parts []object
	if text != "" {
		parts = append(parts, object{"type": "text", "text": text})
	}
	for _, image := range images {
		parts = append(parts, object{"type": "image_url", "image_url": object{"url": "data:" + image.MediaType + ";base64," + image.Base64()}})
	}
	return object{"role": User, "content": parts}
}

func (b OpenAI) assistant(message Message) object {
	wire := object{"role": Assistant, "content": message.Text}
	replay := message.ReplayTo(b.origin())
	var calls []object
	for i, call := range message.Calls {
		calls = append(calls, object{"id": wireID(call.ID), "type": "function", "function": object{"name": call.Name, "arguments": string(call.Object())}})
		if i < len(replay.Calls) && gjson.ParseBytes(replay.Calls[i]).IsObject() {
			calls[i]["extra_content"] = replay.Calls[i]
		}
	}
	if len(calls) > 0 {
		wire["tool_calls"] = calls
	}
	if replay.ReasoningField != "" {
		wire[replay.ReasoningField] = message.Reasoning
	}
	if len(replay.Blocks) > 0 {
		wire["reasoning_details"] = replay.Blocks
	}
	return wire
}
