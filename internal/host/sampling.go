package host

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/tidwall/gjson"

	"perch/internal/llm"
	"perch/internal/plain"
)

// readSampling reads the params of sampling/createMessage.
func readSampling(params json.RawMessage) (llm.Request, error) {
	given := gjson.ParseBytes(params)
	if given.Get("tools.0").Exists() {
		return llm.Request{}, errors.New("perch offers no tools in sampling; send the request without them")
	}
	request := llm.Request{System: given.Get("systemPrompt").Str, MaxTokens: max(0, int(given.Get("maxTokens").Int()))}
	if temperature := given.Get("temperature"); temperature.Type == gjson.Number {
		request.Temperature = &temperature.Num
	}
	request.Stop = plain.Strings(given.Get("stopSequences"))
	for _, written := range given.Get("messages").Array() {
		message, err := readSamplingMessage(written)
		if err != nil {
			return llm.Request{}, err
		}
		request.Messages = append(request.Messages, message)
	}
	if len(request.Messages) == 0 {
		return llm.Request{}, errors.New("the sampling request has no messages")
	}
	return request, nil
}

func readSamplingMessage(written gjson.Result) (llm.Message, error) {
	message := llm.Message{Role: llm.User}
	if written.Get("role").Str == string(llm.Assistant) {
		message.Role = llm.Assistant
	}
	var texts []string
	for _, block := range written.Get("content").Array() {
		switch kind := block.Get("type").Str; kind {
		case "text":
			texts = append(texts, block.Get("text").Str)
		case "image":
			data, _ := base64.StdEncoding.DecodeString(block.Get("data").Str) // Broken base64 fails below, as no image.
			image, err := llm.NewImage(data)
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

// describeSampling is all that the model would read, for the person who must approve it.
func describeSampling(request llm.Request) string {
	text := llm.Transcript(request.Messages...)
	if request.System != "" {
		text = "System: " + request.System + "\n\n" + text
	}
	for _, message := range request.Messages {
		text += strings.Repeat("\n[an image]", len(message.Images))
	}
	return text
}

// samplingResult is the result of sampling/createMessage.
func samplingResult(model string, reply llm.Reply) (json.RawMessage, error) {
	stopReason := "endTurn"
	if reply.Finish == llm.CutOff {
		stopReason = "maxTokens"
	}
	return json.Marshal(map[string]any{
		"role": llm.Assistant, "content": map[string]string{"type": "text", "text": reply.Text},
		"model": model, "stopReason": stopReason,
	})
}
