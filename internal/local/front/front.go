// Package front serves an [llm.Model] to other programs, through the APIs of OpenAI and Anthropic.
//
// It translates and does not proxy: a wire format of package llm reads each request
// into an [llm.Request]. So prompted tools, errors and limits are the same for
// every client, whichever engine runs the model.
package front

import (
	"net/http"

	"perch/internal/httpx"
	"perch/internal/llm"
	"perch/internal/llm/anthropic"
	"perch/internal/llm/codec"
	"perch/internal/llm/openai"
)

// ModelID is the one name that the model has, whichever is installed. A request may name any.
const ModelID = "perch-local"

// New returns the front of a model. With a key, every request must carry it.
// Without one, only requests addressed to loopback are served.
func New(model llm.Model, key string) http.Handler {
	mux := http.NewServeMux()
	mux.Handle("POST /v1/chat/completions", answer(model, openai.NewCompletion))
	mux.Handle("POST /v1/responses", answer(model, openai.NewResponse))
	mux.Handle("POST /v1/messages", answer(model, anthropic.NewExchange))
	mux.Handle("POST /v1/responses/input_tokens", count(model, openai.NewResponse, codec.Object{"object": "response.input_tokens"}))
	mux.Handle("POST /v1/messages/count_tokens", count(model, anthropic.NewExchange, nil))
	// The fields of both APIs side by side.
	description := codec.Object{
		"id": ModelID, "object": "model", "created": 0, "owned_by": "perch",
		"type": "model", "display_name": ModelID, "created_at": "1970-01-01T00:00:00Z",
	}
	mux.HandleFunc("GET /v1/models", func(w http.ResponseWriter, _ *http.Request) {
		httpx.WriteJSON(w, http.StatusOK, codec.Object{
			"object": "list", "data": []any{description}, "has_more": false, "first_id": ModelID, "last_id": ModelID,
		})
	})
	mux.HandleFunc("GET /v1/models/{id...}", func(w http.ResponseWriter, _ *http.Request) {
		httpx.WriteJSON(w, http.StatusOK, description)
	})
	mux.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) {
		refuse(w, &llm.Error{Status: http.StatusNotFound, Message: "there is no such route; perch serves POST /v1/chat/completions, /v1/responses and /v1/messages, and GET /v1/models"})
	})
	return guard(mux, key)
}

func guard(next http.Handler, key string) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		err := httpx.CheckOrigin(r)
		if err == nil && key == "" {
			err = httpx.CheckHost(r)
		}
		switch {
		case err != nil:
			refuse(w, &llm.Error{Status: http.StatusForbidden, Message: err.Error()})
		case key != "" && !httpx.HasKey(r, key):
			refuse(w, &llm.Error{Status: http.StatusUnauthorized, Message: "the API key is missing or wrong; it is PERCH_API_KEY in the .env of perch's home"})
		default:
			next.ServeHTTP(w, r)
		}
	})
}
