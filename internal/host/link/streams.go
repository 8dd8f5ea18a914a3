package link

import (
	"context"
	"errors"
	"io"
	"net/http"
	"time"

	"perch/internal/httpx"
)

// maxResumptions bounds the tries in a row that bring nothing new.
const maxResumptions = 3

var errCut = errors.New("its connection ended before it had answered")

// follow reads a call's stream up to its answer, and resumes one that ends before.
// The call may have run, so whatever fails now is not a [NotSentError].
func (t *streamable) follow(ctx context.Context, stream io.ReadCloser, c *call) (rest io.ReadCloser, err error) {
	var events httpx.EventReader
	pause := newBackoff()
	for fruitless := 0; ; fruitless++ {
		if stream != nil {
			before := events.LastID
			var pastLimit error
			_ = events.Read(stream, func(event httpx.Event) bool {
				pastLimit = event.Err
				t.session.receiveEvent(event, c)
				return len(c.reply) == 0 && pastLimit == nil
			})
			if len(c.reply) > 0 || pastLimit != nil {
				return stream, pastLimit
			}
			_ = stream.Close()
			// A server that names a pause ends its streams on purpose, and is polled for as long as the call may take.
			if events.LastID != before || events.Retry > 0 {
				fruitless = 0
				pause.Reset()
			}
		}
		if events.LastID == "" || t.session.IsModern() || fruitless == maxResumptions || !pause.Wait(ctx, events.Retry) {
			return nil, errCut
		}
		stream, err = t.get(ctx, events.LastID)
		if lastingRefusal(err) != 0 {
			return nil, errCut
		}
	}
}

// followStream keeps open the stream on which a server of the first era sends
// what belongs to no call. Many have none.
func (t *streamable) followStream(ctx context.Context) {
	tried := make(chan struct{})
	go t.keepStream(tried)
	select {
	case <-tried:
	case <-time.After(250 * time.Millisecond): // some send the stream's head only with its first event
	case <-ctx.Done():
	}
}

func (t *streamable) keepStream(tried chan<- struct{}) {
	s := t.session
	stream, err := t.get(s.lifetime, "")
	close(tried)
	if lastingRefusal(err) != 0 {
		return
	}
	var events httpx.EventReader
	for pause := newBackoff(); ; {
		switch status := lastingRefusal(err); {
		case err == nil:
			_ = events.Read(stream, func(event httpx.Event) bool {
				s.receiveEvent(event, nil)
				return true
			})
			_ = stream.Close()
			if events.Retry > 0 {
				pause.Reset()
			}
		case status == http.StatusNotFound && t.id.Load() != nil:
			s.end(errSessionLost)
		case status != 0: // it cannot resume, so the next stream begins anew
			events.LastID = ""
		}
		if !pause.Wait(s.lifetime, events.Retry) {
			return
		}
		stream, err = t.get(s.lifetime, events.LastID)
	}
}

// get opens the session's own stream, or resumes the one that had the event lastID.
func (t *streamable) get(ctx context.Context, lastID string) (io.ReadCloser, error) {
	request, err := t.request(ctx, http.MethodGet, nil)
	if err != nil {
		return nil, err
	}
	if lastID != "" {
		request.Header.Set("Last-Event-ID", lastID)
	}
	response, err := t.session.do(t.client, request)
	if err != nil {
		return nil, err
	}
	if !httpx.IsEventStream(response) {
		_ = response.Body.Close()
		return nil, &statusError{status: response.StatusCode}
	}
	return response.Body, nil
}

// lastingRefusal is the status with which a server refused a request, or zero if another try may succeed.
func lastingRefusal(err error) (status int) {
	refusal, refused := errors.AsType[*statusError](err)
	if !refused || refusal.passing() {
		return 0
	}
	return refusal.status
}
