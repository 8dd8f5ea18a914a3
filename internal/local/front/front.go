// Package front serves the local model to other programs, through the OpenAI
// and Anthropic APIs, in the same way whichever engine runs it.
package front

import (
	"errors"
	"net/http"

	"perch/internal/httpx"
	"perch/internal/local/chat"
)

// ModelID is the one name that the model has, whichever is installed. A request may name any.
const ModelID = "perch-local"

type object = map[string]any

// New returns the front of a model. With a key, every request must carry it.
// Without one, only requests addressed to loopback are served.
func New(model chat.Model, key string) http.Handler {
	mux := http.NewServeMux()
	mux.Handle("POST /v1/chat/completions", serve(model, func() dialect { return new(completions) }))
	mux.Handle("POST /v1/responses", serve(model, func() dialect { return new(responses) }))
	mux.Handle("POST /v1/messages", serve(model, func() dialect { return new(messages) }))
	mux.Handle("POST /v1/responses/input_tokens", count(model, func() dialect { return new(responses) }, responsesCount))
	mux.Handle("POST /v1/messages/count_tokens", count(model, func() dialect { return new(messages) }, messagesCount))
	// The fields of both APIs side by side.
	description := object{
		"id": ModelID, "object": "model", "created": 0, "owned_by": "perch",
		"type": "model", "display_name": ModelID, "created_at": "1970-01-01T00:00:00Z",
	}
	mux.HandleFunc("GET /v1/models", func(w http.ResponseWriter, _ *http.Request) {
		httpx.WriteJSON(w, http.StatusOK, object{
			"object": "list", "data": []any{description}, "has_more": false, "first_id": ModelID, "last_id": ModelID,
		})
	})
	mux.HandleFunc("GET /v1/models/{id...}", func(w http.ResponseWriter, _ *http.Request) {
		httpx.WriteJSON(w, http.StatusOK, description)
	})
	mux.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) {
		refuse(w, http.StatusNotFound, errors.New("there is no such route; perch serves POST /v1/chat/completions, /v1/responses and /v1/messages, and GET /v1/models"))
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
			refuse(w, http.StatusForbidden, err)
		case key != "" && !httpx.HasKey(r, key):
			refuse(w, http.StatusUnauthorized, errors.New("the API key is missing or wrong; it is PERCH_API_KEY in the .env of perch's home"))
		default:
			next.ServeHTTP(w, r)
		}
	})
}
