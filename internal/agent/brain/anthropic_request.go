package brain

import (
	"cmp"
	"encoding/json"
	"strconv"
	"strings"
)

// anthropicMaxTokens bounds a reply where nothing else does, since the API wants a bound.
const anthropicMaxTokens = 8192

// cacheUpTo marks a block as the end of a beginning that the provider is to keep.
func cacheUpTo(block any) {
	if block, ours := block.(object); ours {
		block["cache_control"] = object{"type": "ephemeral"}
	}
}

func (b Anthropic) body(request Request) object {
	limit := cmp.Or(request.MaxTokens, b.MaxTokens, anthropicMaxTokens)
	body := object{"model": b.Model, "messages": b.messages(request.Messages), "max_tokens": limit, "stream": true}
	if system := anthropicContent(request.System, nil); len(system) > 0 {
		cacheUpTo(system[0]) // and with it the tools, which come before
		body["system"] = system
	}
	var tools []object
	for _, tool := range request.Tools {
		tools = append(tools, object{"name": tool.Name, "description": tool.Description, "input_schema": tool.Schema})
	}
	if len(tools) > 0 {
		body["tools"] = tools
		if request.NoCalls {
			body["tool_choice"] = object{"type": "none"}
		}
	}
	if len(request.Stop) > 0 {
		body["stop_sequences"] = request.Stop
	}
	// Thinking would use up a short reply's tokens, and some models think unless they are told not to.
	switch {
	case b.Reasoning == "none" || request.MaxTokens > 0:
		body["thinking"] = object{"type": "disabled"}
	case b.Reasoning != "":
		b.addThinking(body, limit)
		return body // it takes no temperature
	}
	if request.Temperature != nil {
		body["temperature"] = min(*request.Temperature, 1)
	}
	return body
}

// addThinking also raises the limit of the reply's tokens, which the thinking shares.
func (b Anthropic) addThinking(body object, limit int) {
	if budget, err := strconv.Atoi(b.Reasoning); err == nil {
		body["thinking"] = object{"type": "enabled", "budget_tokens": budget}
		body["max_tokens"] = limit + budget
		return
	}
	body["thinking"] = object{"type": "adaptive", "display": "summarized"}
	body["output_config"] = object{"effort": b.Reasoning}
	body["max_tokens"] = cmp.Or(b.MaxTokens, 4*anthropicMaxTokens)
}

type anthropicMessage struct {
	Role    Role  `json:"role"`
	Content []any `json:"content"`
}

// messages makes the roles alternate, and leaves out what is empty, as the API demands.
func (b Anthropic) messages(given []Message) (messages []anthropicMessage) {
	for _, message := range given {
		wire := anthropicMessage{Role: User, Content: anthropicContent(message.Text, message.Images)}
		switch message.Role {
		case ToolRole:
			result := object{"type": "tool_result", "tool_use_id": wireID(message.CallID), "is_error": message.IsError}
			if len(wire.Content) > 0 || message.IsError {
				result["content"] = anthropicContent(cmp.Or(strings.TrimSpace(message.Text), "(no text)"), message.Images)
			}
			wire.Content = []any{result}
		case Assistant:
			wire = b.assistant(message)
		}
		if last := len(messages) - 1; last >= 0 && messages[last].Role == wire.Role {
			messages[last].Content = append(messages[last].Content, wire.Content...)
		} else if len(wire.Content) > 0 {
			messages = append(messages, wire)
		}
	}
	// The mark before the last finds what the previous request cached, however many blocks came since.
	for _, back := range []int{1, 3} {
		if i := len(messages) - back; i >= 0 {
			cacheUpTo(messages[i].Content[len(messages[i].Content)-1])
		}
	}
	return messages
}

func (b Anthropic) assistant(message Message) anthropicMessage {
	wire := anthropicMessage{Role: Assistant}
	if strings.TrimSpace(message.Text) == "" && len(message.Calls) == 0 {
		return wire // the API refuses a message that ends in thinking, as one that was cut off there does
	}
	for _, block := range message.ReplayTo(b.origin()).Blocks {
		wire.Content = append(wire.Content, block)
	}
	wire.Content = append(wire.Content, anthropicContent(message.Text, nil)...)
	for _, call := range message.Calls {
		wire.Content = append(wire.Content, object{"type": "tool_use", "id": wireID(call.ID), "name": call.Name, "input": json.RawMessage(string(call.Object()))})
	}
	return wire
}

func anthropicContent(text string, images []Image) (blocks []any) {
	for _, image := range images {
		blocks = append(blocks, object{"type": "image", "source": object{"type": "base64", "media_type": image.MediaType, "data": image.Base64()}})
	}
	if strings.TrimSpace(text) != "" {
		blocks = append(blocks, object{"type": "text", "text": text})
	}
	return blocks
}
