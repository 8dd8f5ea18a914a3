package cli

import (
	"context"
	"io"
	"os"
	"strings"
	"time"

	"golang.org/x/term"
)

// keyboard makes reading stdin cancellable. The system's read cannot be
// interrupted, so it goes on, and the next reader gets what it returns.
type keyboard struct {
	file    *os.File
	reading chan keystrokes // nil unless a read is in progress
	unread  []byte
}

type keystrokes struct {
	data []byte
	err  error
}

// until returns a reader that fails when ctx ends.
func (k *keyboard) until(ctx context.Context) io.Reader { return keyboardReader{k, ctx} }

type keyboardReader struct {
	*keyboard
	ctx context.Context
}

func (k keyboardReader) Read(p []byte) (int, error) {
	if len(k.unread) == 0 {
		if k.reading == nil {
			reading := make(chan keystrokes, 1)
			k.reading = reading
			go func() {
				buffer := make([]byte, 32<<10)
				n, err := k.file.Read(buffer)
				reading <- keystrokes{buffer[:n], err}
			}()
		}
		select {
		case typed := <-k.reading:
			k.reading, k.unread = nil, typed.data
			if len(typed.data) == 0 {
				return 0, typed.err
			}
		case <-k.ctx.Done():
			return 0, k.ctx.Err()
		}
	}
	n := copy(p, k.unread)
	k.unread = k.unread[n:]
	return n, nil
}

// line reads up to the end of a line, and no further.
func (k *keyboard) line(ctx context.Context) (string, error) {
	var line strings.Builder
	key := make([]byte, 1)
	for {
		if _, err := io.ReadFull(k.until(ctx), key); err != nil || key[0] == '\n' {
			return line.String(), err
		}
		line.WriteByte(key[0])
	}
}

// makeRaw has the terminal pass on each key at once and without an echo, until restore is called.
func (k *keyboard) makeRaw() (restore func() error, err error) {
	fd := int(k.file.Fd())
	cooked, err := term.MakeRaw(fd)
	return func() error { return term.Restore(fd, cooked) }, err
}

// discard drops what was typed before now, so that it cannot answer a question that is yet to be shown.
func (k *keyboard) discard(ctx context.Context) {
	// In raw mode, a line that is not finished can be read too.
	if restore, err := k.makeRaw(); err == nil {
		defer func() { _ = restore() }()
	}
	ctx, cancel := context.WithTimeout(ctx, 100*time.Millisecond)
	defer cancel()
	_, _ = io.Copy(io.Discard, k.until(ctx))
}
