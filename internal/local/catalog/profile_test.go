package catalog_test

import (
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
		"HuggingFaceTB/SmolLM2-360M-Instruct": {gguf.Header{Architecture: "llama", ChatTemplate: smol, Width: 960}, llm.GeneralFormat},
		"SmolLM2-135M-Instruct.gguf":          {gguf.Header{Architecture: "llama", ChatTemplate: smol, Width: 576}, llm.GeneralFormat},
		"as-wide.gguf":                        {gguf.Header{Architecture: "llama", ChatTemplate: chatML, Width: 2048}, llm.GeneralFormat},
		"Qwen/Qwen2-7B-Instruct":              {gguf.Header{Architecture: "qwen2", ChatTemplate: chatML}, llm.HermesFormat},
		"o/R1-Distill-Qwen-7B":                {gguf.Header{Architecture: "qwen2", ChatTemplate: "<｜User｜>"}, llm.GeneralFormat},
		"tagged.gguf":                         {gguf.Header{Architecture: "llama", ChatTemplate: "<tools></tools> <tool_call>"}, llm.HermesFormat},
		"o/Hermes-2-Pro-Mistral-7B":           {gguf.Header{Architecture: "llama", ChatTemplate: chatML}, llm.HermesFormat},
		"named.gguf":                          {gguf.Header{Architecture: "llama", Name: "Hermes 3 Llama 3.1 8B"}, llm.HermesFormat},
		"o/OpenHermes-2.5-Mistral-7B":         {gguf.Header{Architecture: "llama", ChatTemplate: chatML}, llm.GeneralFormat},
	} {
		if got := models.ProfileOf(name, tc.header).Format; got != tc.want {
			t.Errorf("%s: got %q, want %q", name, got, tc.want)
		}
	}
}
