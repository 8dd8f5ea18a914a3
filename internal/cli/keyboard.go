package cli

import (
	"context"
	"io"
	"os"
	"strings"
	"time"

	"golang.org/x/term"
)

// keyboard reads stdin so that a wait for it can be given up, as on Ctrl-C,
// without the abandoned read swallowing what is typed next.
type keyboard struct {
	reading chan keystrokes // not nil while a read is out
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
				n, err := os.Stdin.Read(buffer)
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

// discard drops what was typed before now, so that it cannot answer a question that is yet to be shown.
func (k *keyboard) discard(ctx context.Context) {
	// In raw mode, a line that is not finished can be read too.
	fd := int(os.Stdin.Fd())
	if cooked, err := term.MakeRaw(fd); err == nil {
		defer func() { _ = term.Restore(fd, cooked) }()
	}
	ctx, cancel := context.WithTimeout(ctx, 100*time.Millisecond)
	defer cancel()
	_, _ = io.Copy(io.Discard, k.until(ctx))
}
