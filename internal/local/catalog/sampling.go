package catalog

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math"

	"perch/internal/llm"
	"perch/internal/local/gguf"
)

// SamplingAt returns the publisher's sampling for an effort that [Profile.Effort] gave.
func (p Profile) SamplingAt(effort llm.Effort) llm.Sampling {
	if effort == llm.NoThinking && p.Thinks != AlwaysThinks {
		return p.Sampling
	}
	return cmp.Or(p.ThinkingSampling, p.Sampling)
}

// Apply returns a request with an effort that the model takes, and the publisher's sampling for what it leaves unset.
func (p Profile) Apply(request llm.Request) llm.Request {
	request.Effort = p.Effort(request.Effort)
	own, usual := request.Sampling, p.SamplingAt(request.Effort)
	request.Sampling = llm.Sampling{
		Temperature:      cmp.Or(own.Temperature, usual.Temperature),
		TopP:             cmp.Or(own.TopP, usual.TopP),
		TopK:             cmp.Or(own.TopK, usual.TopK),
		MinP:             cmp.Or(own.MinP, usual.MinP),
		Seed:             cmp.Or(own.Seed, usual.Seed),
		PresencePenalty:  cmp.Or(own.PresencePenalty, usual.PresencePenalty),
		FrequencyPenalty: cmp.Or(own.FrequencyPenalty, usual.FrequencyPenalty),
		RepeatPenalty:    cmp.Or(own.RepeatPenalty, usual.RepeatPenalty),
	}
	return request
}

// generationSampling reads a checkpoint's generation_config.json.
func generationSampling(config []byte) llm.Sampling {
	var file struct {
		llm.Sampling
		Samples           *bool    `json:"do_sample"`
		RepetitionPenalty *float64 `json:"repetition_penalty"`
	}
	if json.Unmarshal(config, &file) != nil || file.Samples != nil && !*file.Samples { // its values are then unused
		return llm.Sampling{}
	}
	file.RepeatPenalty, file.Seed = file.RepetitionPenalty, nil
	return ifValid(file.Sampling)
}

func headerSampling(header gguf.Header) llm.Sampling {
	value := func(key string) *float64 {
		if number, found := header.Sampling[key]; found {
			return &number
		}
		return nil
	}
	sampling := llm.Sampling{
		Temperature: value("temp"), TopP: value("top_p"), MinP: value("min_p"),
		RepeatPenalty: value("penalty_repeat"), PresencePenalty: value("penalty_present"), FrequencyPenalty: value("penalty_freq"),
	}
	if k := value("top_k"); k != nil && *k <= math.MaxInt32 {
		sampling.TopK = new(int(*k))
	}
	return ifValid(sampling)
}

// ifValid keeps a model's own files from making every request fail.
func ifValid(sampling llm.Sampling) llm.Sampling {
	if checkSampling(sampling) != nil {
		return llm.Sampling{}
	}
	return sampling
}

func checkSampling(s llm.Sampling) error {
	within := func(name string, value *float64, least, most float64) error {
		if value == nil || least <= *value && *value <= most {
			return nil
		}
		return fmt.Errorf("%s is %g; use a number from %g to %g", name, *value, least, most)
	}
	return cmp.Or(
		within("temperature", s.Temperature, 0, 2),
		within("top_p", s.TopP, 0, 1),
		within("min_p", s.MinP, 0, 1),
		within("presence_penalty", s.PresencePenalty, -2, 2),
		within("frequency_penalty", s.FrequencyPenalty, -2, 2),
		within("repeat_penalty", s.RepeatPenalty, 0.5, 2),
	)
}
