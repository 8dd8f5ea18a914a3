package front

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"perch/internal/httpx"
	"perch/internal/local/chat"
)

// maxRequestSize leaves room for several images.
const maxRequestSize = 64 << 20

// keepAliveEvery breaks the silence of a long prompt on a CPU, or of a long call.
const keepAliveEvery = 30 * time.Second

// dialect is one API's side of one exchange. A request's JSON is decoded into it.
type dialect interface {
	// request and delivery translate what was decoded.
	request() (chat.Request, error)
	delivery() delivery
	// whole is the body of an answer that is not streamed.
	whole(answer) any
	// piece and end send the events of one that is.
	piece(*httpx.Events, chat.Delta)
	end(*httpx.Events, answer)
	fail(*httpx.Events, error)
}

// delivery is what a request asks of the front, and not of the model.
type delivery struct {
	streamed bool
	// oneCall drops every call after the first.
	oneCall bool
	// mute drops the whole answer: the request is only to have its prompt read.
	mute bool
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
		request, err := readRequest(w, r, exchange)
		if err != nil {
			refuse(w, statusOf(err), err)
			return
		}
		wanted := exchange.delivery()
		var said answer
		var text, reasoning strings.Builder
		events := httpx.NewEvents(w)
		stopWaiting := func() (committed bool) { return false }
		if wanted.streamed {
			stopWaiting = events.KeepAlive(keepAliveEvery)
		}
		said.Outcome, err = model.Chat(r.Context(), request, func(delta chat.Delta) {
			if wanted.mute || wanted.oneCall && delta.Call != nil && len(said.calls) > 0 {
				return
			}
			text.WriteString(delta.Text)
			reasoning.WriteString(delta.Reasoning)
			if delta.Call != nil {
				said.calls = append(said.calls, *delta.Call)
			}
			if wanted.streamed {
				exchange.piece(events, delta)
			}
		})
		said.text, said.reasoning = text.String(), reasoning.String()
		switch committed := stopWaiting(); {
		case err != nil && committed:
			exchange.fail(events, err)
		case err != nil:
			refuse(w, statusOf(err), err)
		case wanted.streamed:
			exchange.end(events, said)
		default:
			httpx.WriteJSON(w, http.StatusOK, exchange.whole(said))
		}
	}
}

func readRequest(w http.ResponseWriter, r *http.Request, exchange dialect) (request chat.Request, err error) {
	data, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxRequestSize))
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return request, &chat.Error{Status: http.StatusRequestEntityTooLarge, Message: fmt.Sprintf("the request is past the limit of %d MiB", maxRequestSize>>20)}
	}
	if err == nil {
		err = json.Unmarshal(data, exchange)
	}
	if mistyped, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return request, chat.Invalid("the request's field %q cannot be a JSON %s", strings.TrimPrefix(mistyped.Field, "Sampling."), mistyped.Value)
	}
	if err != nil {
		return request, chat.Invalid("the request is not valid JSON: %v", err)
	}
	if request, err = exchange.request(); err != nil {
		return request, err
	}
	request.Messages, err = tidy(request.Messages)
	return request, err
}

// tidy gives a conversation the form that every chat template takes: one system
// message at most, at the start, and no two turns of one speaker in a row.
func tidy(given []chat.Message) (messages []chat.Message, err error) {
	for _, message := range given {
		last := len(messages) - 1
		switch message.Role {
		case chat.User, chat.Assistant, chat.ToolRole:
		case chat.System, "developer":
			message.Role = chat.System
			if last >= 0 && messages[last].Role != chat.System {
				message.Role = chat.User
			}
		default:
			return nil, chat.Invalid("a message has the role %q; use system, user, assistant or tool", message.Role)
		}
		if last >= 0 && messages[last].Role == message.Role && message.Role != chat.ToolRole {
			messages[last] = messages[last].Followed(message)
		} else {
			messages = append(messages, message)
		}
	}
	if len(messages) == 0 {
		return nil, chat.Invalid("the request has no messages")
	}
	return messages, nil
}
