package httpx

import (
	"bufio"
	"bytes"
	"errors"
	"io"

	"perch/internal/mcp/wire"
)

// eachLine calls handle for every line of in, or with the error of a line past a limit.
func eachLine(in io.Reader, handle func(line []byte, pastLimit *limitError)) {
	lines := newLineReader(in)
	for {
		line, err := lines.next()
		pastLimit, _ := errors.AsType[*limitError](err)
		if err != nil && pastLimit == nil {
			return
		}
		handle(line, pastLimit)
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
	return &lineReader{in: bufio.NewReaderSize(r, 64<<10), maxSize: wire.MaxSize}
}

// next returns the next line that is not blank, without a byte order mark or
// white space around it. After a [*limitError], reading may go on.
func (r *lineReader) next() ([]byte, error) {
	for {
		line, err := r.read()
		line = bytes.TrimSpace(bytes.TrimPrefix(line, []byte("\uFEFF")))
		switch {
		case wire.TooDeep(line):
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
			tooLarge = &limitError{error: wire.ErrTooLarge, head: bytes.Clone(line[:keptEnd])}
			if tooLarge.id() != nil { // its call need not wait for an end that may never come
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
