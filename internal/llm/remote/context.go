package remote

import (
	"context"
	"net/http"
	"net/url"
	"strings"

	"github.com/tidwall/gjson"
)

// contextFields are where vLLM, OpenRouter, Groq, Mistral and Anthropic give a model's context in their lists.
var contextFields = []string{"max_model_len", "context_length", "context_window", "max_context_length", "max_input_tokens"}

// FindContext returns the model's context in tokens, or zero if the API does not tell it.
// llama.cpp and Ollama tell it on routes of their own, and Ollama only while the model is loaded.
func (e Endpoint) FindContext(ctx context.Context, chatRoute string, header http.Header) int {
	address, err := e.modelsAddress(chatRoute)
	if err != nil {
		return 0
	}
	fetch := func(address *url.URL) gjson.Result {
		body, _ := e.get(ctx, address, header) // a turn can do without the answer
		return body
	}
	native := func(route string) gjson.Result {
		other := *address
		other.Path = strings.TrimSuffix(strings.TrimSuffix(address.Path, "/models"), "/v1") + route
		return fetch(&other)
	}
	listed := fetch(address).Get("data")
	entry := e.entryIn(listed, "id")
	for _, field := range contextFields {
		if size := entry.Get(field).Int(); size > 0 {
			return int(size)
		}
	}
	var size gjson.Result
	switch {
	case listed.Get("0.owned_by").Str == "llamacpp":
		size = native("/props").Get("default_generation_settings.n_ctx")
	case strings.Contains(entry.Get("id").Str, ":"): // each of Ollama's names has a tag
		size = e.entryIn(native("/api/ps").Get("models"), "name").Get("context_length")
	}
	return int(max(0, size.Int()))
}

// entryIn finds the endpoint's model in a list, by the field that holds its name.
func (e Endpoint) entryIn(list gjson.Result, field string) gjson.Result {
	for _, entry := range list.Array() {
		if name := entry.Get(field).Str; name == e.Model || name == e.Model+":latest" {
			return entry
		}
	}
	return gjson.Result{}
}
