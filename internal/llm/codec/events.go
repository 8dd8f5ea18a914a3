package codec

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/tidwall/gjson"
)

// MaxEventSize bounds one event of a model's stream.
const MaxEventSize = 64 << 20

// PartSize is what a call or a block adds to the size of a reply, so that endless empty ones end too.
const PartSize = 256

// ErrEventTooLarge reports an event past [MaxEventSize]. Its text follows the name of the sender.
var ErrEventTooLarge = fmt.Errorf("sent an event of more than %d MiB", MaxEventSize>>20)

// ReadEvents passes the JSON of each server-sent event to receive, and reports
// whether the stream came to its end mark. A body that is plain JSON, from a
// server that does not stream, counts as one event and the mark.
func ReadEvents(body io.Reader, receive func(gjson.Result) error) (ended bool, err error) {
	lines := bufio.NewScanner(body)
	lines.Buffer(nil, MaxEventSize)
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
		case bytes.HasPrefix(line, []byte("error: {")): // older builds of llama.cpp send this, and then the end mark
			return false, receive(gjson.Parse(`{"error":` + string(line[len("error:"):]) + "}"))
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
		if len(data)+len(whole) > MaxEventSize {
			return false, ErrEventTooLarge
		}
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return false, ErrEventTooLarge
	}
	if lines.Err() == nil && gjson.ValidBytes(whole) {
		return true, receive(gjson.ParseBytes(whole))
	}
	return false, lines.Err()
}
