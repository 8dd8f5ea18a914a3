package brain

import (
	"bufio"
	"bytes"
	"fmt"
	"io"

	"github.com/tidwall/gjson"
)

const maxEventSize = 64 << 20

func eventTooLarge(backend string) error {
	return fmt.Errorf("the brain %s sent an event of more than %d MiB", backend, maxEventSize>>20)
}

// readEvents passes the JSON of each server-sent event to receive, and reports
// whether the stream came to its end mark. A body that is plain JSON, from a
// server that does not stream, counts as one event and the mark.
func readEvents(body io.Reader, receive func(gjson.Result) error) (ended bool, err error) {
	lines := bufio.NewScanner(body)
	lines.Buffer(nil, maxEventSize)
	var data, whole []byte
	for lines.Scan() {
		line := bytes.TrimPrefix(lines.Bytes(), []byte("\uFEFF"))
		more, isData := bytes.CutPrefix(line, []byte("data:"))
		switch {
		case len(whole) > 0 || bytes.HasPrefix(bytes.TrimSpace(line), []byte("{")):
			whole = append(whole, line...)
		case len(line) == 0:
			data = data[:0]
		case string(bytes.TrimSpace(more)) == "[DONE]":
			return true, nil
		case isData:
			// An event counts once it is whole, since some servers leave out the empty line.
			data = append(data, more...)
			if gjson.ValidBytes(data) {
				if err := receive(gjson.ParseBytes(data)); err != nil {
					return false, err
				}
				data = data[:0]
			}
		}
		if len(data)+len(whole) > maxEventSize {
			return false, bufio.ErrTooLong
		}
	}
	if lines.Err() == nil && gjson.ValidBytes(whole) {
		return true, receive(gjson.ParseBytes(whole))
	}
	return false, lines.Err()
}
