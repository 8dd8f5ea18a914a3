package catalog_test

import (
	"bytes"
	"math"
	"testing"

	"perch/internal/llm"
	"perch/internal/local/catalog"
	"perch/internal/local/gguf"
	kit "perch/internal/testkit"
)

func builtIn(t *testing.T) catalog.Catalog {
	t.Helper()
	t.Setenv("PERCH_CATALOG", "")
	models, err := catalog.Load()
	kit.Must(t, err)
	return models
}

func TestTheFormatOfCalls(t *testing.T) {
	const chatML, smol = "<|im_start|>", "<|im_start|>system\nYou are a helpful AI assistant named SmolLM"
	models := builtIn(t)
	for name, tc := range map[string]struct {
		header gguf.Header
		want   llm.CallFormat
	}{
		"huggingfacetb/smollm2-1.7b-instruct": {gguf.Header{}, llm.ArrayFormat},
		"renamed.gguf":                        {gguf.Header{Architecture: "llama", ChatTemplate: smol, Width: 2048}, llm.ArrayFormat},
		"HuggingFaceTB/SmolLM2-360M-Instruct": {gguf.Header{Architecture: "llama", ChatTemplate: smol, Width: 960}, llm.BriefFormat},
		"SmolLM2-135M-Instruct.gguf":          {gguf.Header{Architecture: "llama", ChatTemplate: smol, Width: 576}, llm.BriefFormat},
		"as-wide.gguf":                        {gguf.Header{Architecture: "llama", ChatTemplate: chatML, Width: 2048}, llm.GeneralFormat},
		"Qwen/Qwen2-7B-Instruct":              {gguf.Header{Architecture: "qwen2", ChatTemplate: chatML}, llm.HermesFormat},
		"o/R1-Distill-Qwen-7B":                {gguf.Header{Architecture: "qwen2", ChatTemplate: "<｜User｜>"}, llm.GeneralFormat},
		"tagged.gguf":                         {gguf.Header{Architecture: "llama", ChatTemplate: "<tools></tools> <tool_call>"}, llm.HermesFormat},
		"o/Hermes-2-Pro-Mistral-7B":           {gguf.Header{Architecture: "llama", ChatTemplate: chatML}, llm.HermesFormat},
		"named.gguf":                          {gguf.Header{Architecture: "llama", Name: "Hermes 3 Llama 3.1 8B"}, llm.HermesFormat},
		"o/OpenHermes-2.5-Mistral-7B":         {gguf.Header{Architecture: "llama", ChatTemplate: chatML}, llm.GeneralFormat},
	} {
		if got := models.ProfileOf(name, tc.header, nil).Format; got != tc.want {
			t.Errorf("%s: got %q, want %q", name, got, tc.want)
		}
	}
}

func TestTheEffortThatAnEngineIsTold(t *testing.T) {
	const (
		switched = "{% if add_generation_prompt %}{% if enable_thinking is false %}<think></think>"
		optional = "{% if add_generation_prompt %}{% if enable_thinking is defined and enable_thinking is true %}<think>"
		strict   = "{% if reasoning_effort not in ('xhigh', 'medium', 'low') %}" + switched
		free     = `Reasoning: {{ reasoning_effort or "medium" }}`
		opened   = "{% if add_generation_prompt %}<think>"
		stripped = "{{ content.split('<think>')[0] }}{% if add_generation_prompt %}"
	)
	for _, tc := range []struct {
		template     string
		thinks       catalog.Thinking
		wanted, told llm.Effort
	}{
		{stripped, catalog.NeverThinks, "high", ""},
		{stripped, catalog.NeverThinks, llm.NoThinking, llm.NoThinking},
		{opened, catalog.AlwaysThinks, "", ""},
		{switched, catalog.ThinksByDefault, "", ""},
		{switched, catalog.ThinksByDefault, llm.NoThinking, llm.NoThinking},
		{optional, catalog.ThinksOnRequest, "", llm.NoThinking},
		{optional, catalog.ThinksOnRequest, "low", "low"},
		{strict, catalog.ThinksByDefault, "high", "xhigh"},
		{strict, catalog.ThinksByDefault, "max", "xhigh"},
		{strict, catalog.ThinksByDefault, "minimal", "low"},
		{strict, catalog.ThinksByDefault, "1024", "low"},
		{strict, catalog.ThinksByDefault, "ponder", "medium"},
		{free, catalog.AlwaysThinks, llm.NoThinking, "low"},
		{free, catalog.AlwaysThinks, "32000", "high"},
	} {
		profile := builtIn(t).ProfileOf("own.gguf", gguf.Header{ChatTemplate: tc.template}, nil)
		if told := profile.Apply(llm.Request{Effort: tc.wanted}).Effort; profile.Thinks != tc.thinks || told != tc.told {
			t.Errorf("%+v: it thinks %q, and is told %q", tc, profile.Thinks, told)
		}
	}
}

func TestWhereSamplingComesFrom(t *testing.T) {
	header := func(temperature float32) gguf.Header {
		file := gguf.Encode(map[string]any{
			"general.sampling.temp": temperature, "general.sampling.top_k": 7, "general.sampling.top_p": float32(0.95), "general.sampling.sequence": "top_k",
		})
		header, err := gguf.Read(bytes.NewReader(file), int64(len(file)))
		kit.Must(t, err)
		return header
	}
	const config, ofHeader = `{"do_sample": true, "temperature": 0.6, "repetition_penalty": 1.05, "eos_token_id": [1]}`, `{"temperature":0.3,"top_p":0.95,"top_k":7}`
	for _, tc := range []struct {
		name         string
		temperature  float32
		config, want string
	}{
		{"HuggingFaceTB/SmolLM2-360M-Instruct", 0.3, config, `{"temperature":0.2,"top_p":0.9}`},
		{"o/r", 0.3, config, `{"temperature":0.6,"repeat_penalty":1.05}`},
		{"o/r", 0.3, `{"eos_token_id": 2}`, ofHeader},
		{"o/r", 0.3, `{"do_sample": false, "temperature": 0.6}`, ofHeader},
		{"o/r", 0.3, `{"temperature": "warm"}`, ofHeader},
		{"o/r", 0.3, `{"top_p": 95}`, ofHeader},
		{"o/r", float32(math.NaN()), "", `{}`},
	} {
		profile := builtIn(t).ProfileOf(tc.name, header(tc.temperature), []byte(tc.config))
		if got := kit.JSON(profile.Apply(llm.Request{}).Sampling); got != tc.want {
			t.Errorf("%+v: got %s", tc, got)
		}
	}
}

func TestTheSmallestQwenThinksOnlyWhenAskedAndWithItsCardsSampling(t *testing.T) {
	profile := builtIn(t).ProfileOf("unsloth/Qwen3.5-0.8B-GGUF", gguf.Header{}, nil)
	unasked, asked := profile.Apply(llm.Request{}), profile.Apply(llm.Request{Effort: "low"})
	if unasked.Effort != llm.NoThinking || *unasked.PresencePenalty != 2 || asked.Effort != "low" || *asked.PresencePenalty != 1.5 || *asked.TopK != 20 {
		t.Errorf("got %s, and with an effort %s", kit.JSON(unasked), kit.JSON(asked))
	}
}
