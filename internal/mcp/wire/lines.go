package wire

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"iter"
)

// Lines splits a stdio stream into lines, without byte order marks or white space
// around them, and skips blank ones. A line past a limit comes as its error, and
// the lines after it still arrive.
func Lines(stream io.Reader) iter.Seq2[[]byte, *LimitError] {
	return (&lineReader{in: bufio.NewReaderSize(stream, 64<<10), maxSize: MaxSize}).all
}

// lineReader differs from a [bufio.Scanner] in that it goes on after a line that is too long.
type lineReader struct {
	in      *bufio.Reader
	maxSize int
	// skipping says that the rest of the present line is to be dropped.
	skipping bool
}

func (r *lineReader) all(yield func([]byte, *LimitError) bool) {
	for {
		line, err := r.read()
		line = bytes.TrimSpace(line)
		pastLimit, _ := errors.AsType[*LimitError](err)
		if TooDeep(line) {
			line, pastLimit = nil, tooDeep(line)
		}
		if pastLimit == nil && len(line) == 0 {
			if err != nil {
				return
			}
		} else if !yield(line, pastLimit) {
			return
		}
	}
}

// read returns the next line with its line break, or a [*LimitError].
func (r *lineReader) read() ([]byte, error) {
	for r.skipping {
		_, err := r.in.ReadSlice('\n')
		r.skipping = errors.Is(err, bufio.ErrBufferFull)
	}
	var line []byte
	var tooLarge *LimitError
	for {
		piece, err := r.in.ReadSlice('\n')
		line = append(line, piece...)
		if tooLarge == nil && len(bytes.TrimRight(line, "\r\n")) > r.maxSize {
			tooLarge = &LimitError{error: ErrTooLarge, head: bytes.Clone(line[:keptEnd])}
			if tooLarge.ID() != nil { // The call can fail now. The line may never end.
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
			return bytes.TrimPrefix(line, []byte("\uFEFF")), err
		}
	}
}
