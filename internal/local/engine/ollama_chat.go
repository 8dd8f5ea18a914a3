package engine

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"

	"github.com/tidwall/gjson"

	"perch/internal/local/chat"
)

// ollamaRequest is for Ollama's own API. Its OpenAI route cannot be told not to
// cut a long prompt silently.
type ollamaRequest struct {
	Model    string          `json:"model"`
	Messages []ollamaMessage `json:"messages"`
	Tools    []any           `json:"tools,omitempty"`
	Format   json.RawMessage `json:"format,omitempty"`
	Think    *bool           `json:"think,omitempty"`
	Truncate bool            `json:"truncate"`
	Shift    bool            `json:"shift"`
	Options  struct {
		MaxTokens int      `json:"num_predict,omitempty"`
		Stop      []string `json:"stop,omitempty"`
		Threads   int      `json:"num_thread,omitempty"`
		GPULayers *int     `json:"num_gpu,omitempty"`
		chat.Sampling
	} `json:"options"`
}

type ollamaMessage struct {
	Role     string   `json:"role"`
	Content  string   `json:"content"`
	Thinking string   `json:"thinking,omitempty"`
	Images   []string `json:"images,omitempty"`
	Calls    []any    `json:"tool_calls,omitempty"`
	CallID   string   `json:"tool_call_id,omitempty"`
	ToolName string   `json:"tool_name,omitempty"`
}

func (s *ollamaServer) newRequest() ollamaRequest {
	body := ollamaRequest{Model: ollamaModel}
	body.Options.Threads = s.threads
	if s.cpuOnly {
		body.Options.GPULayers = new(0)
	}
	return body
}

func (s *ollamaServer) translate(request chat.Request) ollamaRequest {
	body := s.newRequest()
	body.Tools, body.Format = functions(request.Tools), request.Schema
	body.Options.MaxTokens = request.MaxTokens
	body.Options.Stop = request.Stop
	body.Options.Sampling = request.Sampling
	switch {
	case !request.NoThinking || !s.thinks:
	case request.Schema == nil || !s.defersSchemas:
		body.Think = new(false)
	case len(request.Tools) > 0: // they need the parser, so the model must think for its schema to count
	default:
		body.Model, body.Think = unparsedModel, new(false)
	}
	for _, message := range request.Messages {
		wire := ollamaMessage{Role: message.Role, Content: message.Text, Thinking: message.Reasoning, CallID: message.CallID}
		if message.Role == chat.ToolRole {
			wire.ToolName = request.CalledTool(message.CallID)
		}
		for _, image := range message.Images {
			wire.Images = append(wire.Images, image.Base64)
		}
		for _, call := range message.Calls {
			function := map[string]any{"name": call.Name, "arguments": json.RawMessage(objectOrEmpty(call.Arguments))}
			wire.Calls = append(wire.Calls, map[string]any{"id": call.ID, "function": function})
		}
		body.Messages = append(body.Messages, wire)
	}
	return body
}

// Chat implements [chat.Model].
func (s *ollamaServer) Chat(ctx context.Context, request chat.Request, emit func(chat.Delta)) (chat.Outcome, error) {
	if err := s.info.admit(request); err != nil {
		return chat.Outcome{}, err
	}
	stream, err := s.send(ctx, "/api/chat", s.translate(request))
	if err != nil {
		return chat.Outcome{}, overflowed(err, s.info.Context)
	}
	defer stream.Close()

	lines := scanLines(stream)
	for lines.Scan() {
		chunk := gjson.ParseBytes(lines.Bytes())
		if chunk.Get("error").Exists() {
			return chat.Outcome{}, overflowed(s.refusal(http.StatusInternalServerError, lines.Bytes()), s.info.Context)
		}
		emitText(emit, chunk.Get("message.thinking").Str, chunk.Get("message.content").Str)
		for _, call := range chunk.Get("message.tool_calls").Array() {
			emit(chat.Delta{Call: &chat.Call{
				ID:        cmp.Or(call.Get("id").Str, chat.NewID("call_")),
				Name:      call.Get("function.name").Str,
				Arguments: objectOrEmpty(call.Get("function.arguments").Raw),
			}})
		}
		if chunk.Get("done").Bool() {
			return chat.Outcome{
				CutOff:          chunk.Get("done_reason").Str == "length",
				PromptTokens:    int(chunk.Get("prompt_eval_count").Int()),
				AnswerTokens:    int(chunk.Get("eval_count").Int()),
				TokensPerSecond: chunk.Get("eval_count").Num / max(chunk.Get("eval_duration").Num, 1) * 1e9,
			}, nil
		}
	}
	// Ollama ends a stream without a word when the model repeats one token for long.
	if lines.Err() == nil && ctx.Err() == nil {
		return chat.Outcome{CutOff: true}, nil
	}
	return chat.Outcome{}, s.broke(ctx)
}
