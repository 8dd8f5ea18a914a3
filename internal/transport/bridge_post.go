package transport

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"strconv"
	"strings"
	"time"

	"perch/internal/plain"
	"perch/internal/rpc"
)

var errSessionLost = errors.New("the server has forgotten the session")

// unsentError reports a message that no server has seen.
type unsentError struct{ error }

// exchange passes exactly one response to answer: the server's, or else why there is none.
func (r *relay) exchange(ctx context.Context, m rpc.Message, taken func(), answer func(rpc.Message)) {
	listened, mayRepeat := false, true
	pause := Backoff{Longest: longestPause}
	for {
		answered := false
		state, err := r.greeted(ctx)
		if err == nil {
			err = r.post(ctx, state, m, taken, func(response rpc.Message) {
				if mayRepeat && m.Method == rpc.CallTool && response.Error != nil && response.Error.Code == rpc.CodeHeaderMismatch {
					return
				}
				answered = true
				r.learn(m, response)
				answer(response)
			})
		}
		unsent, isUnsent := errors.AsType[unsentError](err)
		switch {
		case answered:
			return
		case ctx.Err() != nil:
		case errors.Is(err, errSessionLost) && mayRepeat:
			r.session.forget(state)
			mayRepeat = false
			continue
		case err == nil: // the tool wants headers that its schema names, and the client has not listed it here
			r.listTools(ctx, state, m)
			mayRepeat = false
			continue
		case m.Method == rpc.Listen && (listened || errors.Is(err, errCut)) && pause.Wait(ctx, 0):
			listened = true
			continue
		case isUnsent && r.Absent != nil:
			answer(r.Absent(m, unsent.error))
			return
		}
		answer(rpc.Response(m.ID, nil, err))
		return
	}
}

var errCut = errors.New("the server went away before it had answered")

// post sends a message. It passes a request's response to answer, and all else that comes to the client.
func (r *relay) post(ctx context.Context, state sessionState, m rpc.Message, taken func(), answer func(rpc.Message)) error {
	ordered := r.Ordered && taken != nil
	if ordered {
		ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotFirstResponseByte: taken})
	}
	request := r.request(ctx, http.MethodPost, state, m.Line())
	if ordered {
		request.Header.Set("Prefer", "processing")
	}
	params := rpc.ObjectOf(m.Params)
	if revision := params.Inner("_meta").Text(rpc.MetaRevision); revision != "" {
		request.Header.Del(rpc.HeaderSession)
		request.Header.Set(rpc.HeaderRevision, plain.Line(revision))
		var mirrors []rpc.Mirror
		if known, ok := r.mirrors.Load(params.Text("name")); ok && m.Method == rpc.CallTool {
			mirrors = known.([]rpc.Mirror)
		}
		rpc.SetMirrors(request.Header, m.Method, params, mirrors)
	}
	response, err := r.do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if m.Method == rpc.Initialize {
		r.session.offered = response.Header.Get(rpc.HeaderSession)
	}
	if response.StatusCode == http.StatusNotFound && request.Header.Get(rpc.HeaderSession) != "" {
		return errSessionLost
	}
	if !m.IsRequest() {
		return nil
	}
	return r.readAnswer(response, m, answer)
}

func (r *relay) readAnswer(response *http.Response, m rpc.Message, answer func(rpc.Message)) (err error) {
	answered := false
	take := func(data []byte) {
		messages, _, _ := rpc.Parse(data)
		for _, message := range messages {
			if !message.IsResponse() {
				r.send(message)
			} else if !answered {
				answered, message.ID = true, m.ID // a refusal may lack it
				answer(message)
			}
		}
	}
	if IsEventStream(response) {
		err = errCut
		_ = new(EventReader).Read(response.Body, func(event Event) bool {
			err = cmp.Or(event.Err, err)
			take(event.Data)
			if answered { // what is left is read only to keep the connection
				time.AfterFunc(longestHold, func() { _ = response.Body.Close() })
			}
			return event.Err == nil
		})
	} else {
		body, readErr := rpc.ReadBody(response.Body, response.ContentLength)
		take(body)
		err = noAnswerIn(response, body, readErr)
	}
	if answered {
		return nil
	}
	return err
}

// noAnswerIn is the error for a whole body, should that hold no answer.
func noAnswerIn(response *http.Response, body []byte, readErr error) error {
	switch {
	case errors.Is(readErr, rpc.ErrTooLarge):
		return readErr
	case readErr != nil:
		return errCut
	default:
		return fmt.Errorf("the server answered %s: %s", response.Status, plain.Excerpt(string(body[:min(len(body), 1<<10)]), 300))
	}
}

func (r *relay) request(ctx context.Context, method string, state sessionState, body []byte) *http.Request {
	request, err := http.NewRequestWithContext(ctx, method, r.URL, bytes.NewReader(body))
	if err != nil {
		panic(err) // the URL is perch's own
	}
	maps.Copy(request.Header, r.Header)
	request.Header.Set("Accept", "application/json, text/event-stream")
	if body != nil {
		request.Header.Set("Content-Type", "application/json")
	}
	if state.revision != "" {
		request.Header.Set(rpc.HeaderRevision, state.revision)
	}
	if state.id != "" {
		request.Header.Set(rpc.HeaderSession, state.id)
	}
	return request
}

// do tells a request that never got a connection from one that may have run.
func (r *relay) do(request *http.Request) (*http.Response, error) {
	connected := false
	trace := &httptrace.ClientTrace{GetConn: func(string) { connected = false }, GotConn: func(httptrace.GotConnInfo) { connected = true }}
	response, err := r.Client.Do(request.WithContext(httptrace.WithClientTrace(request.Context(), trace)))
	if wrapper, ok := errors.AsType[*url.Error](err); ok {
		err = wrapper.Err
	}
	_, broke := errors.AsType[*net.OpError](err)
	switch {
	case err == nil:
		return response, nil
	case !connected:
		return nil, unsentError{err}
	case broke || errors.Is(err, io.EOF):
		return nil, errCut
	default:
		return nil, fmt.Errorf("%w: %w", errCut, err)
	}
}

// learn keeps what a later request needs from an answer.
func (r *relay) learn(m, response rpc.Message) {
	switch {
	case response.Error != nil:
	case m.Method == rpc.Tools.Method:
		for _, tool := range rpc.View(response.Result).Get("tools").Array() {
			mirrors, _ := rpc.Mirrors(bytes.Clone(rpc.Raw(tool.Get("inputSchema"))))
			r.mirrors.Store(strings.Clone(tool.Get("name").Str), mirrors)
		}
	case m.Method == rpc.Subscribe || m.Method == rpc.Unsubscribe || m.Method == rpc.SetLogLevel:
		r.session.remember(m)
	}
}

// listTools reads the server's tools in the name of a call.
func (r *relay) listTools(ctx context.Context, state sessionState, call rpc.Message) {
	params := rpc.Object{}.With("_meta", rpc.ObjectOf(call.Params).Inner("_meta").Without(rpc.MetaProgress))
	for page, more := 0, true; more && page < 1000; page++ {
		more = false
		list := rpc.Message{ID: ownID(page), Method: rpc.Tools.Method, Params: params.JSON()}
		_ = r.post(ctx, state, list, nil, func(response rpc.Message) {
			r.learn(list, response)
			cursor := rpc.ObjectOf(response.Result).Text("nextCursor")
			params, more = params.With("cursor", cursor), cursor != ""
		})
	}
}

// ownID is the id of a request that the bridge makes itself.
func ownID(n int) []byte { return rpc.Encode("perch-bridge-" + strconv.Itoa(n)) }
