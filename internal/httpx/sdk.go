package httpx

import (
	"context"
	"io"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"perch/internal/mcp/wire"
)

// ToClient connects a server of the official SDK to its own stdin and stdout. Unlike
// the SDK's transport, it answers a broken line with an error, and the connection lives.
type ToClient struct {
	Stdin  io.Reader
	Stdout io.Writer
	// Drain is how long the calls in flight have to answer after Stdin ends.
	Drain time.Duration
}

// Connect implements [mcp.Transport].
func (t *ToClient) Connect(context.Context) (mcp.Connection, error) {
	p := &pipe{
		incoming: make(chan jsonrpc.Message), closed: make(chan struct{}),
		writing: make(chan struct{}, 1), out: t.Stdout, pending: map[jsonrpc.ID]*reply{},
	}
	go func() {
		defer close(p.incoming)
		readClient(t.Stdin, p.refuse, p.receive)
		// The SDK cancels every call when it sees the end of the input.
		answered := make(chan struct{})
		go func() {
			p.unanswered.Wait()
			close(answered)
		}()
		select {
		case <-answered:
		case <-p.closed:
		case <-time.After(t.Drain):
		}
	}()
	return p, nil
}

// pipe is the connection that [ToClient] makes.
type pipe struct {
	incoming  chan jsonrpc.Message // closed at the end of the input
	closed    chan struct{}
	closeOnce sync.Once

	writing chan struct{} // a lock that a context can give up on
	out     io.Writer

	unanswered sync.WaitGroup // lines that are owed a reply
	mu         sync.Mutex
	pending    map[jsonrpc.ID]*reply
}

// reply gathers the answers to the calls of one line.
type reply struct {
	batch   bool
	missing int
	answers [][]byte
}

func (p *pipe) receive(messages []wire.Message, batch bool) {
	accepted, refusals := p.expect(messages, batch)
	for _, refusal := range refusals {
		p.refuse(refusal)
	}
	for _, message := range accepted {
		select {
		case p.incoming <- message:
		case <-p.closed:
		}
	}
	for _, message := range messages {
		// A cancelled call may never be answered, and must not hold up the drain.
		if message.Method == wire.Cancelled {
			id, _ := jsonrpc.MakeID(wire.View(message.Params).Get("requestId").Value())
			_, _ = p.settle(context.Background(), id, nil)
		}
	}
}

// expect notes which of a line's messages are owed an answer, and returns those to serve.
func (p *pipe) expect(messages []wire.Message, batch bool) (accepted []jsonrpc.Message, refusals []wire.Message) {
	p.mu.Lock()
	defer p.mu.Unlock()
	owed := &reply{batch: batch}
	for _, message := range messages {
		decoded, err := jsonrpc.DecodeMessage(message.Line())
		request, isRequest := decoded.(*jsonrpc.Request)
		switch {
		case err != nil:
			refusals = append(refusals, invalidRequest(message.ID, err.Error()))
			continue
		case !isRequest || !request.IsCall():
		case p.pending[request.ID] != nil:
			refusals = append(refusals, invalidRequest(message.ID, stillRunning))
			continue
		case request.Method == wire.Listen: // is answered only when the connection ends
		default:
			p.pending[request.ID] = owed
			owed.missing++
		}
		accepted = append(accepted, decoded)
	}
	if owed.missing > 0 {
		p.unanswered.Add(1)
	}
	return accepted, refusals
}

func (p *pipe) refuse(response wire.Message) { _ = p.writeLine(context.Background(), response.Line()) }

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

// Write implements [mcp.Connection].
func (p *pipe) Write(ctx context.Context, message jsonrpc.Message) error {
	line, err := jsonrpc.EncodeMessage(message)
	if err != nil {
		return err
	}
	line = append(line, '\n')
	if response, ok := message.(*jsonrpc.Response); ok {
		if wasOwed, err := p.settle(ctx, response.ID, line); wasOwed {
			return err
		}
	}
	return p.writeLine(ctx, line)
}

// settle takes the answer to a call, or nil for none, and writes the reply to
// its line if that is now complete.
func (p *pipe) settle(ctx context.Context, id jsonrpc.ID, answer []byte) (wasOwed bool, err error) {
	p.mu.Lock()
	owed, wasOwed := p.pending[id]
	if wasOwed {
		delete(p.pending, id)
		owed.missing--
		owed.answers = append(owed.answers, answer)
	}
	complete := wasOwed && owed.missing == 0
	p.mu.Unlock()
	if !complete {
		return wasOwed, nil
	}
	defer p.unanswered.Done()
	if owed.batch {
		answer = batchLine(owed.answers)
	}
	if answer == nil {
		return true, nil
	}
	return true, p.writeLine(ctx, answer)
}

// writeLine returns when ctx ends even if the peer has stopped reading; the line
// is then finished in the background.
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
		_, err := p.out.Write(line)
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
