package httpx

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"

	"perch/internal/mcp/wire"
)

// Event is a server-sent event, as a client reads it.
type Event struct {
	Name string
	Data []byte
	// Err stands for data past a limit.
	Err error
}

// Failure is the error in answer to the call whose reply was past a limit, if its id shows.
func (e Event) Failure() (response wire.Message, found bool) {
	if pastLimit, ok := errors.AsType[*limitError](e.Err); ok && pastLimit.id() != nil {
		return wire.Response(pastLimit.id(), nil, pastLimit), true
	}
	return wire.Message{}, false
}

// IsEventStream reports whether a response is a success that carries events.
func IsEventStream(response *http.Response) bool {
	return response.StatusCode == http.StatusOK && strings.HasPrefix(strings.ToLower(response.Header.Get("Content-Type")), EventStream)
}

// EventReader reads server-sent events, and keeps what is needed to resume their stream.
type EventReader struct {
	LastID string
	// Retry is how long the server wants a client to wait before that, if it said so.
	Retry time.Duration
}

// Read passes each event of a stream to receive, until that returns false or the stream ends.
func (r *EventReader) Read(stream io.Reader, receive func(Event) bool) error {
	lines := lineReader{in: bufio.NewReader(stream), maxSize: wire.MaxSize + len("data: ")}
	var event Event
	id := r.LastID
	for {
		line, err := lines.read()
		if tooLarge, ok := errors.AsType[*limitError](err); ok {
			tooLarge.head = bytes.TrimPrefix(tooLarge.head, []byte("data:"))
			event = Event{}
			if !receive(Event{Err: tooLarge}) {
				return nil
			}
			continue
		}
		line = bytes.TrimRight(bytes.TrimPrefix(line, []byte("\uFEFF")), "\r\n")
		field, value, _ := bytes.Cut(line, []byte(":"))
		value = bytes.TrimPrefix(value, []byte(" "))
		switch string(field) {
		case "event":
			event.Name = string(value)
		case "id":
			id = string(value)
		case "retry":
			if milliseconds, err := strconv.ParseUint(string(value), 10, 24); err == nil {
				r.Retry = time.Duration(milliseconds) * time.Millisecond
			}
		case "data":
			event.add(value)
		}
		whole := len(line) == 0 && err == nil
		if whole { // an event that was cut off must come again when the stream is resumed
			r.LastID = id
		}
		if whole || errors.Is(err, io.EOF) {
			if wire.TooDeep(event.Data) {
				event.Data, event.Err = nil, tooDeep(event.Data)
			}
			if (len(event.Data) > 0 || event.Err != nil) && !receive(event) {
				return nil
			}
			event = Event{}
		}
		if err != nil {
			return err
		}
	}
}

func (e *Event) add(data []byte) {
	switch {
	case e.Err != nil:
	case e.Data == nil:
		e.Data = data
	case len(e.Data)+len(data) >= wire.MaxSize:
		e.Data, e.Err = nil, wire.ErrTooLarge
	default:
		e.Data = append(append(e.Data, '\n'), data...)
	}
}
