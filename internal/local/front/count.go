package front

import (
	"net/http"

	"perch/internal/httpx"
	"perch/internal/local/chat"
)

// count answers with the size of a request's prompt. It has the model read the
// prompt, since Ollama has no route that applies the chat template and only counts.
func count(model chat.Model, newDialect func() dialect, body func(tokens int) object) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		request, err := readRequest(w, r, newDialect())
		if err != nil {
			refuse(w, statusOf(err), err)
			return
		}
		request.MaxTokens = 1 // the engines cannot stop sooner
		outcome, err := model.Chat(r.Context(), request, func(chat.Delta) {})
		if err != nil {
			refuse(w, statusOf(err), err)
			return
		}
		httpx.WriteJSON(w, http.StatusOK, body(outcome.PromptTokens))
	}
}

func messagesCount(tokens int) object { return object{"input_tokens": tokens} }

func responsesCount(tokens int) object {
	return object{"object": "response.input_tokens", "input_tokens": tokens}
}
