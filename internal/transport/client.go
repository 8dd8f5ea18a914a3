package transport

import (
	"context"
	"fmt"
	"io"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// ToServer is the client's end of the pipes of a stdio server. A reply past a
// limit fails its own call, and the connection lives.
type ToServer struct {
	Stdin  io.Writer
	Stdout io.Reader
	// Stray receives the lines that are not protocol: banners and logging.
	Stray io.Writer
}

// Connect implements [mcp.Transport].
func (t *ToServer) Connect(context.Context) (mcp.Connection, error) {
	conn := clientPipe{newPipe(t.Stdin)}
	go func() {
		defer close(conn.incoming)
		eachLine(t.Stdout, func(line []byte, tooLarge *limitError) {
			if tooLarge != nil {
				_, _ = fmt.Fprintln(t.Stray, "perch dropped a line:", tooLarge)
				if id, ok := findID(tooLarge.head, tooLarge.tail); ok {
					conn.deliver(&jsonrpc.Response{ID: id, Error: tooLarge})
				}
				return
			}
			messages, _, err := decodeLine(line)
			if err != nil {
				_, _ = fmt.Fprintf(t.Stray, "%s\n", line)
			}
			conn.deliver(messages...)
		})
	}()
	return conn, nil
}

type clientPipe struct{ *pipe }

// Write implements [mcp.Connection].
func (c clientPipe) Write(ctx context.Context, message jsonrpc.Message) error {
	line, err := jsonrpc.EncodeMessage(message)
	if err != nil {
		return err
	}
	return c.writeLine(ctx, line)
}
