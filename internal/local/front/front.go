// Package front serves the local model to other programs, through the OpenAI
// and Anthropic APIs, in the same way whichever engine runs it.
package front

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"perch/internal/local/chat"
	"perch/internal/transport"
)

// ModelID is the one name that the model has, whichever is installed. A request may name any.
const ModelID = "perch-local"

// maxRequestSize leaves room for several images.
const maxRequestSize = 64 << 20

// keepAliveEvery breaks the silence of a long prompt on a CPU, or of a long call.
const keepAliveEvery = 30 * time.Second

// New returns the front of a model. With a key, every request must carry it.
// Without one, only requests addressed to loopback are served.
func New(model chat.Model, key string) http.Handler {
	mux := http.NewServeMux()
	mux.Handle("POST /v1/chat/completions", serve(model, func() dialect { return new(completions) }))
	mux.Handle("POST /v1/responses", serve(model, func() dialect { return new(responses) }))
	mux.Handle("POST /v1/messages", serve(model, func() dialect { return new(messages) }))
	// The fields of both APIs side by side.
	description := map[string]any{
		"id": ModelID, "object": "model", "created": 0, "owned_by": "perch",
		"type": "model", "display_name": ModelID, "created_at": "1970-01-01T00:00:00Z",
	}
	mux.HandleFunc("GET /v1/models", func(w http.ResponseWriter, _ *http.Request) {
		transport.WriteJSON(w, http.StatusOK, map[string]any{
			"object": "list", "data": []any{description}, "has_more": false, "first_id": ModelID, "last_id": ModelID,
		})
	})
	mux.HandleFunc("GET /v1/models/{id...}", func(w http.ResponseWriter, _ *http.Request) {
		transport.WriteJSON(w, http.StatusOK, description)
	})
	mux.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) {
		refuse(w, http.StatusNotFound, errors.New("there is no such route; perch serves POST /v1/chat/completions, /v1/responses and /v1/messages, and GET /v1/models"))
	})
	return guard(mux, key)
}

func guard(next http.Handler, key string) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		err := transport.CheckOrigin(r)
		if err == nil && key == "" {
			err = transport.CheckHost(r)
		}
		switch {
		case err != nil:
			refuse(w, http.StatusForbidden, err)
		case key != "" && !transport.HasKey(r, key):
			refuse(w, http.StatusUnauthorized, errors.New("the API key is missing or wrong; it is PERCH_API_KEY in the .env of perch's home"))
		default:
			next.ServeHTTP(w, r)
		}
	})
}

// dialect is one API's side of one exchange. A request's JSON is decoded into it.
type dialect interface {
	// request translates what was decoded.
	request() (request chat.Request, streamed bool, err error)
	// whole is the body of an answer that is not streamed.
	whole(answer) any
	// piece and end send the events of one that is.
	piece(*transport.Events, chat.Delta)
	end(*transport.Events, answer)
	fail(*transport.Events, error)
}

// answer is all that a model said.
type answer struct {
	text, reasoning string
	calls           []chat.Call
	chat.Outcome
}

func serve(model chat.Model, newDialect func() dialect) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		exchange := newDialect()
		request, streamed, err := readRequest(http.MaxBytesReader(w, r.Body, maxRequestSize), exchange)
		if err != nil {
			refuse(w, statusOf(err), err)
			return
		}
		var said answer
		var text, reasoning strings.Builder
		events := transport.NewEvents(w)
		stopWaiting := func() (committed bool) { return false }
		if streamed {
			stopWaiting = events.KeepAlive(keepAliveEvery)
		}
		said.Outcome, err = model.Chat(r.Context(), request, func(delta chat.Delta) {
			text.WriteString(delta.Text)
			reasoning.WriteString(delta.Reasoning)
			if delta.Call != nil {
				said.calls = append(said.calls, *delta.Call)
			}
			if streamed {
				exchange.piece(events, delta)
			}
		})
		said.text, said.reasoning = text.String(), reasoning.String()
		switch committed := stopWaiting(); {
		case err != nil && committed:
			exchange.fail(events, err)
		case err != nil:
			refuse(w, statusOf(err), err)
		case streamed:
			exchange.end(events, said)
		default:
			transport.WriteJSON(w, http.StatusOK, exchange.whole(said))
		}
	}
}

func readRequest(body io.Reader, exchange dialect) (request chat.Request, streamed bool, err error) {
	data, err := io.ReadAll(body)
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return request, false, &chat.Error{Status: http.StatusRequestEntityTooLarge, Message: fmt.Sprintf("the request is past the limit of %d MiB", maxRequestSize>>20)}
	}
	if err == nil {
		err = json.Unmarshal(data, exchange)
	}
	if mistyped, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return request, false, chat.Invalid("the request's field %q cannot be a JSON %s", strings.TrimPrefix(mistyped.Field, "Sampling."), mistyped.Value)
	}
	if err != nil {
		return request, false, chat.Invalid("the request is not valid JSON: %v", err)
	}
	if request, streamed, err = exchange.request(); err != nil {
		return request, false, err
	}
	request.Messages, err = tidy(request.Messages)
	return request, streamed, err
}

// tidy leaves one system message, at the start: chat templates take no other.
func tidy(given []chat.Message) (messages []chat.Message, err error) {
	for _, message := range given {
		switch message.Role {
		case chat.User, chat.Assistant, chat.ToolRole:
		case chat.System, "developer":
			message.Role = chat.System
			if len(messages) == 1 && messages[0].Role == chat.System {
				messages[0].Text += "\n\n" + message.Text
				continue
			}
			if len(messages) > 0 {
				message.Role = chat.User
			}
		default:
			return nil, chat.Invalid("a message has the role %q; use system, user, assistant or tool", message.Role)
		}
		messages = append(messages, message)
	}
	if len(messages) == 0 {
		return nil, chat.Invalid("the request has no messages")
	}
	return messages, nil
}

func statusOf(err error) int {
	if known, ok := errors.AsType[*chat.Error](err); ok {
		return known.Status
	}
	return http.StatusServiceUnavailable
}

func refuse(w http.ResponseWriter, status int, err error) {
	transport.WriteJSON(w, status, errorBody(status, err))
}

// errorBody has the shape that both APIs' clients read.
func errorBody(status int, err error) map[string]any {
	detail := map[string]any{"message": err.Error(), "type": "api_error", "code": nil}
	switch {
	case status == http.StatusUnauthorized:
		detail["type"] = "authentication_error"
	case status == http.StatusForbidden:
		detail["type"] = "permission_error"
	case status == http.StatusNotFound:
		detail["type"] = "not_found_error"
	case status < http.StatusInternalServerError:
		detail["type"] = "invalid_request_error"
	}
	if known, ok := errors.AsType[*chat.Error](err); ok && known.Code != "" {
		detail["code"] = known.Code
	}
	return map[string]any{"type": "error", "error": detail}
}
