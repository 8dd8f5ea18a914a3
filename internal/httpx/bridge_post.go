package httpx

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

	"perch/internal/backoff"
	"perch/internal/mcp/wire"
	"perch/internal/plain"
)

var errSessionLost = errors.New("the server has forgotten the session")

// unsentError reports a message that no server has seen.
type unsentError struct{ error }

// exchange passes exactly one response to answer: the server's, or else why there is none.
func (r *relay) exchange(ctx context.Context, m wire.Message, taken func(), answer func(wire.Message)) {
	listened, mayRepeat := false, true
	pause := backoff.Backoff{First: 50 * time.Millisecond, Longest: longestPause, ResetAfter: 5 * time.Second}
	for {
		answered := false
		state, err := r.greeted(ctx)
		if err == nil {
			err = r.post(ctx, state, m, taken, func(response wire.Message) {
				if mayRepeat && m.Method == wire.CallTool && response.Error != nil && response.Error.Code == wire.CodeHeaderMismatch {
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
		case m.Method == wire.Listen && (listened || errors.Is(err, errCut)) && pause.Wait(ctx, 0):
			listened = true
			continue
		case isUnsent && r.Absent != nil:
			answer(r.Absent(m, unsent.error))
			return
		}
		answer(wire.Response(m.ID, nil, err))
		return
	}
}

var errCut = errors.New("the server went away before it had answered")

// post sends a message. It passes a request's response to answer, and all else that comes to the client.
func (r *relay) post(ctx context.Context, state sessionState, m wire.Message, taken func(), answer func(wire.Message)) error {
	ordered := r.Ordered && taken != nil
	if ordered {
		ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotFirstResponseByte: taken})
	}
	request := r.request(ctx, http.MethodPost, state, m.Line())
	if ordered {
		request.Header.Set("Prefer", "processing")
	}
	params := wire.ObjectOf(m.Params)
	if revision := params.Inner("_meta").Text(wire.MetaRevision); revision != "" {
		request.Header.Del(wire.HeaderSession)
		request.Header.Set(wire.HeaderRevision, plain.Line(revision))
		var mirrors []wire.Mirror
		if known, ok := r.mirrors.Load(params.Text("name")); ok && m.Method == wire.CallTool {
			mirrors = known.([]wire.Mirror)
		}
		wire.SetMirrors(request.Header, m.Method, params, mirrors)
	}
	response, err := r.do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if m.Method == wire.Initialize {
		r.session.offered = response.Header.Get(wire.HeaderSession)
	}
	if response.StatusCode == http.StatusNotFound && request.Header.Get(wire.HeaderSession) != "" {
		return errSessionLost
	}
	if !m.IsRequest() {
		return nil
	}
	return r.readAnswer(response, m, answer)
}

func (r *relay) readAnswer(response *http.Response, m wire.Message, answer func(wire.Message)) (err error) {
	answered := false
	take := func(data []byte) {
		messages, _, _ := wire.Parse(data)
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
		body, readErr := wire.ReadBody(response.Body, response.ContentLength)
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
	case errors.Is(readErr, wire.ErrTooLarge):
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
		request.Header.Set(wire.HeaderRevision, state.revision)
	}
	if state.id != "" {
		request.Header.Set(wire.HeaderSession, state.id)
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
func (r *relay) learn(m, response wire.Message) {
	switch {
	case response.Error != nil:
	case m.Method == wire.Tools.Method:
		for _, tool := range wire.View(response.Result).Get("tools").Array() {
			mirrors, _ := wire.Mirrors(bytes.Clone(wire.Raw(tool.Get("inputSchema"))))
			r.mirrors.Store(strings.Clone(tool.Get("name").Str), mirrors)
		}
	case m.Method == wire.Subscribe || m.Method == wire.Unsubscribe || m.Method == wire.SetLogLevel:
		r.session.remember(m)
	}
}

// listTools reads the server's tools in the name of a call.
func (r *relay) listTools(ctx context.Context, state sessionState, call wire.Message) {
	params := wire.Object{}.With("_meta", wire.ObjectOf(call.Params).Inner("_meta").Without(wire.MetaProgress))
	for page, more := 0, true; more && page < 1000; page++ {
		more = false
		list := wire.Message{ID: ownID(page), Method: wire.Tools.Method, Params: params.JSON()}
		_ = r.post(ctx, state, list, nil, func(response wire.Message) {
			r.learn(list, response)
			cursor := wire.ObjectOf(response.Result).Text("nextCursor")
			params, more = params.With("cursor", cursor), cursor != ""
		})
	}
}

// ownID is the id of a request that the bridge makes itself.
func ownID(n int) []byte { return wire.Encode("perch-bridge-" + strconv.Itoa(n)) }
