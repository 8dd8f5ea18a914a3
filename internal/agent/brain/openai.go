package brain

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"
	"github.com/openai/openai-go/v3/packages/ssestream"
	"github.com/tidwall/gjson"

	"perch/internal/plain"
)

// OpenAI is a model behind an OpenAI-compatible Chat Completions API.
type OpenAI struct {
	// Name is the backend's, for errors.
	Name string
	// URL is the API's base, or the full URL of /chat/completions.
	URL string
	// Key is the only credential that is sent; none is read from the environment.
	Key   string
	Model string
	// NoProxy keeps the requests on this machine, whatever the environment says.
	NoProxy bool
}

var directClient = &http.Client{Transport: &http.Transport{IdleConnTimeout: time.Minute}}

// Respond implements [Brain].
func (b OpenAI) Respond(ctx context.Context, request Request, emit func(Delta)) (Reply, error) {
	service := openai.NewChatCompletionService(b.options()...)
	var last exchange
	stream := service.NewStreaming(ctx, openai.ChatCompletionNewParams{},
		option.WithRequestBody("application/json", b.body(request)), option.WithMiddleware(last.observe))
	defer stream.Close()

	var text, reasoning strings.Builder
	var calls callAssembler
	var finish string
	var promptTokens int
	for stream.Next() {
		// The raw chunk has the fields that compatible servers add, such as reasoning.
		choice := gjson.Get(stream.Current().RawJSON(), "choices.0")
		said := choice.Get("[delta,message].0")
		delta := Delta{
			Text:      said.Get("content").Str,
			Reasoning: cmp.Or(said.Get("reasoning_content").Str, said.Get("reasoning").Str),
		}
		if delta != (Delta{}) {
			text.WriteString(delta.Text)
			reasoning.WriteString(delta.Reasoning)
			emit(delta)
		}
		for _, piece := range said.Get("tool_calls").Array() {
			calls.add(piece)
		}
		finish = cmp.Or(choice.Get("finish_reason").Str, finish)
		promptTokens = max(promptTokens, int(stream.Current().Usage.PromptTokens))
	}
	reply := Reply{Message: Message{Role: Assistant, Text: text.String(), Reasoning: reasoning.String()}, CutOff: finish == "length", PromptTokens: promptTokens}
	if err := stream.Err(); err != nil {
		return reply, cmp.Or(context.Cause(ctx), b.explain(err, &last))
	}
	switch {
	case finish == "" && reply.Text == "" && len(calls.calls) == 0:
		return reply, fmt.Errorf("the brain %s sent no answer; check that its URL is that of an OpenAI-compatible API", b.Name)
	case finish == "" && !last.sawEnd:
		return reply, fmt.Errorf("the brain %s broke off in the middle of its answer; try again", b.Name)
	}
	reply.Calls = calls.calls
	return reply, nil
}

func (b OpenAI) options() []option.RequestOption {
	base := strings.TrimSuffix(strings.TrimRight(b.URL, "/"), "/chat/completions")
	if parsed, err := url.Parse(base); err == nil && parsed.Path == "" && base == strings.TrimRight(b.URL, "/") {
		base += "/v1"
	}
	options := []option.RequestOption{option.WithBaseURL(base), option.WithHTTPClient(http.DefaultClient)}
	if b.NoProxy {
		options = append(options, option.WithHTTPClient(directClient))
	}
	if b.Key != "" {
		options = append(options, option.WithHeader("Authorization", "Bearer "+b.Key))
	}
	return options
}

func (b OpenAI) body(request Request) []byte {
	type object = map[string]any
	messages := []object{{"role": "system", "content": request.System}}
	for _, message := range request.Messages {
		wire := object{"role": message.Role, "content": message.Text}
		var calls []object
		for _, call := range message.Calls {
			if !json.Valid([]byte(call.Arguments)) {
				call.Arguments = "{}" // some servers fail for good on a call that was cut off
			}
			calls = append(calls, object{"id": call.ID, "type": "function", "function": object{"name": call.Name, "arguments": call.Arguments}})
			wire["tool_calls"] = calls
		}
		if len(calls) > 0 && message.Reasoning != "" { // a thinking model wants it back within a turn
			wire["reasoning_content"] = message.Reasoning
		}
		if message.Role == ToolRole {
			wire["tool_call_id"] = message.CallID
		}
		messages = append(messages, wire)
	}
	body := object{"model": b.Model, "messages": messages, "stream": true, "stream_options": object{"include_usage": true}}
	var tools []object
	for _, tool := range request.Tools {
		tools = append(tools, object{"type": "function", "function": object{"name": tool.Name, "description": tool.Description, "parameters": objectSchema(tool.Schema)}})
		body["tools"] = tools
	}
	encoded, _ := json.Marshal(body) // only strings and checked JSON
	return encoded
}

// objectSchema adds the type and the properties that some servers insist on.
func objectSchema(schema json.RawMessage) map[string]json.RawMessage {
	var fields map[string]json.RawMessage
	if json.Unmarshal(schema, &fields) != nil || fields == nil {
		fields = map[string]json.RawMessage{}
	}
	fields["type"] = json.RawMessage(`"object"`)
	if fields["properties"] == nil && fields["anyOf"] == nil && fields["oneOf"] == nil && fields["allOf"] == nil {
		fields["properties"] = json.RawMessage("{}")
	}
	return fields
}

func (b OpenAI) explain(err error, last *exchange) error {
	detail := err.Error()
	broken, midStream := errors.AsType[*ssestream.StreamError](err)
	if midStream {
		last.refusal = string(broken.Event.Data)
	}
	if strings.Contains(last.refusal, "context_length_exceeded") || strings.Contains(last.refusal, "exceed_context_size_error") {
		return ErrTooLong
	}
	if last.status != 0 {
		detail = fmt.Sprintf("%s (HTTP %d)", cmp.Or(gjson.Get(last.refusal, "error.message").Str, gjson.Get(last.refusal, "error").Str, last.refusal), last.status)
	} else if midStream {
		detail = cmp.Or(gjson.Get(last.refusal, "error.message").Str, broken.Message)
	} else if unreachable, ok := errors.AsType[*url.Error](err); ok {
		detail = unreachable.Err.Error() + "; check that it runs, and its URL in config.yaml"
	}
	if b.Key != "" {
		detail = strings.ReplaceAll(detail, b.Key, "[secret]")
	}
	return fmt.Errorf("the brain %s failed: %s", b.Name, plain.Excerpt(detail, 500))
}
