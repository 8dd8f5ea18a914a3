package transport

import (
	"context"
	"errors"
	"io"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
)

// pipe is what both ends of an MCP connection over stdio share. It stands in
// for the SDK's own, which ends the connection on the first stray line.
type pipe struct {
	incoming  chan jsonrpc.Message // closed at the end of the input
	closed    chan struct{}
	closeOnce sync.Once

	writing chan struct{} // a lock that a context can give up on
	out     io.Writer
}

func newPipe(out io.Writer) *pipe {
	return &pipe{
		incoming: make(chan jsonrpc.Message),
		closed:   make(chan struct{}),
		writing:  make(chan struct{}, 1),
		out:      out,
	}
}

// eachLine calls handle for every line of in, or with the error of a line past a limit.
func eachLine(in io.Reader, handle func(line []byte, tooLarge *limitError)) {
	lines := newLineReader(in)
	for {
		line, err := lines.next()
		tooLarge, _ := errors.AsType[*limitError](err)
		if err != nil && tooLarge == nil {
			return
		}
		handle(line, tooLarge)
	}
}

func (p *pipe) deliver(messages ...jsonrpc.Message) {
	for _, message := range messages {
		select {
		case p.incoming <- message:
		case <-p.closed:
		}
	}
}

// Read implements [mcp.Connection].
func (p *pipe) Read(ctx context.Context) (jsonrpc.Message, error) {
	select {
	case message, open := <-p.incoming:
		if !open {
			return nil, io.EOF
		}
		return message, nil
	case <-p.closed:
		return nil, io.EOF
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// writeLine writes a whole line. It returns when ctx ends even if the peer has
// stopped reading; the line is then finished in the background.
func (p *pipe) writeLine(ctx context.Context, line []byte) error {
	select {
	case p.writing <- struct{}{}:
	case <-p.closed:
		return io.ErrClosedPipe
	case <-ctx.Done():
		return ctx.Err()
	}
	written := make(chan error, 1)
	go func() {
		_, err := p.out.Write(append(line, '\n'))
		<-p.writing
		written <- err
	}()
	select {
	case err := <-written:
		return err
	case <-p.closed:
		return io.ErrClosedPipe
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Close implements [mcp.Connection].
func (p *pipe) Close() error {
	p.closeOnce.Do(func() { close(p.closed) })
	return nil
}

// SessionID implements [mcp.Connection].
func (p *pipe) SessionID() string { return "" }
