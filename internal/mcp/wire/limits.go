package wire

import (
	"bytes"
	"fmt"
	"io"
)

// The limits on one message.
const (
	MaxSize  = 64 << 20
	MaxDepth = 1000
)

// The errors of a message past a limit.
var (
	ErrTooLarge = fmt.Errorf("the message is past perch's limit of %d MiB", MaxSize>>20)
	ErrTooDeep  = fmt.Errorf("the message is past perch's limit of %d levels of nesting", MaxDepth)
)

// ReadBody reads a message of the given size, or of any if that is negative.
func ReadBody(r io.Reader, size int64) ([]byte, error) {
	if size > MaxSize {
		return nil, ErrTooLarge
	}
	if size >= 0 {
		body := make([]byte, size)
		_, err := io.ReadFull(r, body)
		return body, err
	}
	body, err := io.ReadAll(io.LimitReader(r, MaxSize+1))
	if len(body) > MaxSize {
		return nil, ErrTooLarge
	}
	return body, err
}

// TooDeep reports whether data nests past the limit.
func TooDeep(data []byte) bool {
	if bytes.Count(data, []byte("{"))+bytes.Count(data, []byte("[")) <= MaxDepth {
		return false
	}
	level, inString := 0, false
	for i := 0; i < len(data); i++ {
		switch c := data[i]; {
		case inString && c == '\\':
			i++
		case c == '"':
			inString = !inString
		case inString:
		case c == '{' || c == '[':
			level++
			if level > MaxDepth {
				return true
			}
		case c == '}' || c == ']':
			level--
		}
	}
	return false
}
