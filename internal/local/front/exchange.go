package front

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"time"

	"perch/internal/httpx"
	"perch/internal/llm"
	"perch/internal/llm/codec"
)

// maxRequestSize leaves room for several images.
const maxRequestSize = 64 << 20

// keepAliveEvery breaks the silence of a long prompt on a CPU, or of a long call.
const keepAliveEvery = 30 * time.Second

// exchange is the server's side of one request, in the wire format of one API.
type exchange interface {
	Read(body []byte) (codec.Request, error)
	// Whole is the body of an answer that is not streamed.
	Whole(llm.Reply) any
	// Send, End and Fail send the events of one that is.
	Send(*httpx.Events, llm.Event)
	End(*httpx.Events, llm.Reply)
	Fail(*httpx.Events, error)
}

// answer has the model answer a request.
func answer[X exchange](model llm.Model, newExchange func(model string) X) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		x := newExchange(ModelID)
		request, err := read(w, r, x)
		if err != nil {
			refuse(w, err)
			return
		}
		events, stopWaiting := httpx.NewEvents(w), func() (committed bool) { return false }
		if request.Stream {
			stopWaiting = events.KeepAlive(keepAliveEvery)
		}
		reply, err := model.Chat(r.Context(), request.Request, func(event llm.Event) {
			if request.Stream && !request.Mute && event.Text+event.Reasoning != "" {
				x.Send(events, event)
			}
		})
		if request.Mute {
			reply.Message = llm.Message{}
		} else if request.OneCall && len(reply.Calls) > 1 {
			reply.Calls = reply.Calls[:1]
		}
		switch committed := stopWaiting(); {
		case err != nil && committed:
			x.Fail(events, err)
		case err != nil:
			refuse(w, err)
		case request.Stream:
			x.End(events, reply)
		default:
			httpx.WriteJSON(w, http.StatusOK, x.Whole(reply))
		}
	}
}

// count answers with the size of a request's prompt, beside these fields. It has the model
// read the prompt, since Ollama has no route that applies the chat template and only counts.
func count[X exchange](model llm.Model, newExchange func(model string) X, fields codec.Object) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		request, err := read(w, r, newExchange(ModelID))
		var reply llm.Reply
		if err == nil {
			request.MaxTokens = 1 // the engines cannot stop sooner
			reply, err = model.Chat(r.Context(), request.Request, llm.Discard)
		}
		if err != nil {
			refuse(w, err)
			return
		}
		body := codec.Object{"input_tokens": reply.Usage.PromptTokens}
		maps.Copy(body, fields)
		httpx.WriteJSON(w, http.StatusOK, body)
	}
}

func read(w http.ResponseWriter, r *http.Request, x exchange) (codec.Request, error) {
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxRequestSize))
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		message := fmt.Sprintf("the request is past the limit of %d MiB", maxRequestSize>>20)
		return codec.Request{}, &llm.Error{Status: http.StatusRequestEntityTooLarge, Message: message}
	}
	return x.Read(body) // a body that broke off is no valid JSON
}

func refuse(w http.ResponseWriter, err error) {
	httpx.WriteJSON(w, codec.Refusal(err).Status, codec.ErrorBody(err))
}
