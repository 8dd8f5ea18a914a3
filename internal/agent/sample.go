package agent

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/tidwall/gjson"

	"perch/internal/agent/brain"
	"perch/internal/config"
)

// Sample is a server's request for a brain's answer. The brain sees nothing of the chat, and has no tools.
type Sample struct{ request brain.Request }

// ReadSample reads the params of sampling/createMessage.
func ReadSample(params json.RawMessage) (Sample, error) {
	given := gjson.ParseBytes(params)
	if given.Get("tools.0").Exists() {
		return Sample{}, errors.New("perch offers no tools in sampling; send the request without them")
	}
	request := brain.Request{System: given.Get("systemPrompt").Str, MaxTokens: max(0, int(given.Get("maxTokens").Int()))}
	if temperature := given.Get("temperature"); temperature.Type == gjson.Number {
		request.Temperature = &temperature.Num
	}
	for _, stop := range given.Get("stopSequences").Array() {
		request.Stop = append(request.Stop, stop.String())
	}
	for _, written := range given.Get("messages").Array() {
		message, err := readSampleMessage(written)
		if err != nil {
			return Sample{}, err
		}
		request.Messages = append(request.Messages, message)
	}
	if len(request.Messages) == 0 {
		return Sample{}, errors.New("the sampling request has no messages")
	}
	return Sample{request}, nil
}

func readSampleMessage(written gjson.Result) (brain.Message, error) {
	message := brain.Message{Role: brain.User}
	if written.Get("role").Str == string(brain.Assistant) {
		message.Role = brain.Assistant
	}
	var texts []string
	for _, block := range written.Get("content").Array() {
		switch kind := block.Get("type").Str; kind {
		case "text":
			texts = append(texts, block.Get("text").Str)
		case "image":
			data, _ := base64.StdEncoding.DecodeString(block.Get("data").Str) // what is not base64 is no image
			image, err := brain.NewImage(data)
			if err != nil {
				return message, fmt.Errorf("an image of the sampling request cannot be used: %w", err)
			}
			message.Images = append(message.Images, image)
		default:
			return message, fmt.Errorf("perch samples text and images, and no content of the type %q", kind)
		}
	}
	message.Text = strings.Join(texts, "\n")
	return message, nil
}

// String is all that the brain would read, for the person who must approve it.
func (s Sample) String() string {
	text := brain.Transcript(s.request.Messages)
	if s.request.System != "" {
		text = "System: " + s.request.System + "\n\n" + text
	}
	for _, message := range s.request.Messages {
		text += strings.Repeat("\n[an image]", len(message.Images))
	}
	return text
}

// Sample answers a request that the person approved outside any turn, with the
// brain of the role sampling. It returns the result of sampling/createMessage.
func (a *Agent) Sample(ctx context.Context, sample Sample) (json.RawMessage, error) {
	plan, err := a.router.Plan(config.SamplingRole, "")
	if err != nil {
		return nil, err
	}
	mind, err := plan.Brains[0].Open(ctx, func(string) {})
	if err != nil {
		return nil, err
	}
	return sample.answer(ctx, mind)
}

func (s Sample) answer(ctx context.Context, mind Mind) (json.RawMessage, error) {
	reply, err := mind.Respond(ctx, s.request, func(brain.Delta) {})
	if err != nil {
		return nil, err
	}
	stopReason := "endTurn"
	if reply.CutOff {
		stopReason = "maxTokens"
	}
	return json.Marshal(map[string]any{
		"role": brain.Assistant, "content": map[string]string{"type": "text", "text": reply.Text},
		"model": mind.Name, "stopReason": stopReason,
	})
}
