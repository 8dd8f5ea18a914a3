package brain

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"
	"time"

	"github.com/tidwall/gjson"
)

const maxEventSize = 64 << 20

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
			if data = append(data, more...); gjson.ValidBytes(data) {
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

// watchSilence returns a context that ends when heard is not called for patience, unless that is zero.
func watchSilence(parent context.Context, backend string, patience time.Duration) (ctx context.Context, heard, stop func()) {
	ctx, cancel := context.WithCancelCause(parent)
	if patience == 0 {
		return ctx, func() {}, func() { cancel(nil) }
	}
	timer := time.AfterFunc(patience, func() {
		cancel(fmt.Errorf("the brain %s was silent for %v; raise its timeout in config.yaml if it needs longer", backend, patience))
	})
	return ctx, func() { timer.Reset(patience) }, func() { timer.Stop(); cancel(nil) }
}

type heardReader struct {
	io.Reader
	heard func()
}

func (r heardReader) Read(p []byte) (int, error) {
	defer r.heard()
	return r.Reader.Read(p)
}
