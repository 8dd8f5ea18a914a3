package transport

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"

	"perch/internal/rpc"
)

// The limits on one MCP message.
const (
	MaxMessageSize  = rpc.MaxSize
	MaxMessageDepth = rpc.MaxDepth
)

// limitError reports a line past a limit. Its ends are kept, since a message's
// id usually stands at one of them.
type limitError struct {
	limit      string
	head, tail []byte
}

func (e *limitError) Error() string { return "the message is past perch's limit of " + e.limit }

// keptEnd is how much of each end of an oversized line is kept.
const keptEnd = 1 << 10

func tooDeep(line []byte) *limitError {
	return &limitError{
		limit: fmt.Sprintf("%d levels of nesting", MaxMessageDepth),
		head:  line[:min(len(line), keptEnd)], tail: line[max(0, len(line)-keptEnd):],
	}
}

// lineReader splits a pipe into lines, and survives those that are too large.
type lineReader struct {
	in      *bufio.Reader
	maxSize int
	// skipping says that the rest of the present line is to be dropped.
	skipping bool
}

func newLineReader(r io.Reader) *lineReader {
	return &lineReader{in: bufio.NewReaderSize(r, 64<<10), maxSize: MaxMessageSize}
}

// next returns the next line that is not blank, without a byte order mark or
// white space around it. After a [*limitError], reading may go on.
func (r *lineReader) next() ([]byte, error) {
	for {
		line, err := r.read()
		line = bytes.TrimSpace(bytes.TrimPrefix(line, []byte("\uFEFF")))
		switch {
		case rpc.TooDeep(line):
			return nil, tooDeep(line)
		case len(line) > 0:
			return line, nil
		case err != nil:
			return nil, err
		}
	}
}

func (r *lineReader) read() ([]byte, error) {
	for r.skipping {
		_, err := r.in.ReadSlice('\n')
		r.skipping = errors.Is(err, bufio.ErrBufferFull)
	}
	var line []byte
	var tooLarge *limitError
	for {
		piece, err := r.in.ReadSlice('\n')
		line = append(line, piece...)
		if tooLarge == nil && len(bytes.TrimRight(line, "\r\n")) > r.maxSize {
			tooLarge = &limitError{limit: fmt.Sprintf("%d MiB", r.maxSize>>20), head: bytes.Clone(line[:keptEnd])}
			if _, known := findID(tooLarge.head, nil); known { // its call need not wait for an end that may never come
				r.skipping = errors.Is(err, bufio.ErrBufferFull)
				return nil, tooLarge
			}
		}
		if tooLarge != nil {
			line = bytes.Clone(line[max(0, len(line)-keptEnd):])
		}
		switch {
		case errors.Is(err, bufio.ErrBufferFull):
		case tooLarge != nil:
			tooLarge.tail = bytes.TrimSpace(line)
			return nil, tooLarge
		default:
			return line, err
		}
	}
}
