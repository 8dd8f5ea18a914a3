package engine

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"slices"

	"github.com/tidwall/gjson"

	"perch/internal/local/chat"
)

// Chat implements [chat.Model].
func (s *llamaServer) Chat(ctx context.Context, request chat.Request, emit func(chat.Delta)) (chat.Outcome, error) {
	if err := s.info.admit(request); err != nil {
		return chat.Outcome{}, err
	}
	stream, err := s.send(ctx, "/v1/chat/completions", llamaRequest(request))
	if err != nil {
		return chat.Outcome{}, overflowed(err, s.info.Context)
	}
	defer stream.Close()

	var outcome chat.Outcome
	var calls []chat.Call
	lines := scanLines(stream)
	for lines.Scan() {
		field, data, _ := bytes.Cut(lines.Bytes(), []byte(": "))
		if string(field) == "error" { // as older builds send one, before a [DONE] like any other
			data = slices.Concat([]byte(`{"error":`), data, []byte("}"))
		} else if string(field) != "data" {
			continue
		}
		if string(data) == "[DONE]" {
			for _, call := range calls {
				emit(chat.Delta{Call: &call})
			}
			return outcome, nil
		}
		chunk := gjson.ParseBytes(data)
		if chunk.Get("error").Exists() {
			status := cmp.Or(int(chunk.Get("error.code").Int()), http.StatusInternalServerError)
			return outcome, overflowed(s.refusal(status, data), s.info.Context)
		}
		choice := chunk.Get("choices.0")
		emitText(emit, choice.Get("delta.reasoning_content").Str, choice.Get("delta.content").Str)
		for _, piece := range choice.Get("delta.tool_calls").Array() {
			if int(piece.Get("index").Int()) >= len(calls) {
				calls = append(calls, chat.Call{ID: cmp.Or(piece.Get("id").Str, chat.NewID("call_"))})
			}
			call := &calls[len(calls)-1]
			call.Name = cmp.Or(piece.Get("function.name").Str, call.Name)
			call.Arguments += piece.Get("function.arguments").Str
		}
		outcome.CutOff = outcome.CutOff || choice.Get("finish_reason").Str == "length"
		outcome.PromptTokens = max(outcome.PromptTokens, int(chunk.Get("usage.prompt_tokens").Int()))
		outcome.AnswerTokens = max(outcome.AnswerTokens, int(chunk.Get("usage.completion_tokens").Int()))
		outcome.CachedTokens = max(outcome.CachedTokens, int(chunk.Get("timings.cache_n").Int()))
		outcome.TokensPerSecond = cmp.Or(chunk.Get("timings.predicted_per_second").Num, outcome.TokensPerSecond)
	}
	return outcome, s.broke(ctx)
}

func llamaRequest(request chat.Request) any {
	body := struct {
		Messages       []any           `json:"messages"`
		Tools          []any           `json:"tools,omitempty"`
		ToolChoice     string          `json:"tool_choice,omitempty"`
		ResponseFormat any             `json:"response_format,omitempty"`
		MaxTokens      int             `json:"max_tokens,omitempty"`
		Stop           []string        `json:"stop,omitempty"`
		Template       json.RawMessage `json:"chat_template_kwargs,omitempty"`
		Stream         bool            `json:"stream"`
		StreamOptions  json.RawMessage `json:"stream_options"`
		chat.Sampling
	}{
		Tools: functions(request.Tools), MaxTokens: request.MaxTokens, Stop: request.Stop, Sampling: request.Sampling,
		Stream: true, StreamOptions: json.RawMessage(`{"include_usage":true}`),
	}
	for _, message := range request.Messages {
		body.Messages = append(body.Messages, llamaMessage(message))
	}
	if request.MustCall {
		body.ToolChoice = "required"
	}
	if request.Schema != nil {
		body.ResponseFormat = map[string]any{"type": "json_schema", "json_schema": map[string]any{"schema": request.Schema}}
	}
	if request.NoThinking {
		body.Template = json.RawMessage(`{"enable_thinking":false}`)
	}
	return body
}

func llamaMessage(message chat.Message) any {
	wire := struct {
		Role      string `json:"role"`
		Content   any    `json:"content"`
		Reasoning string `json:"reasoning_content,omitempty"`
		Calls     []any  `json:"tool_calls,omitempty"`
		CallID    string `json:"tool_call_id,omitempty"`
	}{Role: message.Role, Content: message.Text, Reasoning: message.Reasoning, CallID: message.CallID}
	if len(message.Images) > 0 {
		var parts []any
		for _, image := range message.Images {
			address := map[string]string{"url": "data:" + image.MediaType + ";base64," + image.Base64}
			parts = append(parts, map[string]any{"type": "image_url", "image_url": address})
		}
		wire.Content = append(parts, map[string]string{"type": "text", "text": message.Text})
	}
	for _, call := range message.Calls {
		function := map[string]string{"name": call.Name, "arguments": objectOrEmpty(call.Arguments)}
		wire.Calls = append(wire.Calls, map[string]any{"id": call.ID, "type": "function", "function": function})
	}
	return wire
}
