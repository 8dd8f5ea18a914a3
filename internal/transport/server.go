package transport

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"slices"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"
)

// ToClient is a server's end of its own stdin and stdout. A broken line gets an
// error in reply, and the connection lives.
type ToClient struct {
	Stdin  io.Reader
	Stdout io.Writer
	// Drain is how long the calls in flight have to answer after Stdin ends.
	Drain time.Duration
}

// Connect implements [mcp.Transport].
func (t *ToClient) Connect(context.Context) (mcp.Connection, error) {
	conn := &serverPipe{pipe: newPipe(t.Stdout), pending: map[jsonrpc.ID]*reply{}}
	go func() {
		defer close(conn.incoming)
		eachLine(t.Stdin, conn.receive)
		// The SDK cancels every call when it sees the end of the input.
		answered := make(chan struct{})
		go func() { conn.unanswered.Wait(); close(answered) }()
		select {
		case <-answered:
		case <-conn.closed:
		case <-time.After(t.Drain):
		}
	}()
	return conn, nil
}

type serverPipe struct {
	*pipe
	unanswered sync.WaitGroup // lines that are owed a reply

	mu      sync.Mutex
	pending map[jsonrpc.ID]*reply
}

// reply gathers the answers to the calls of one line.
type reply struct {
	batch   bool
	missing int
	answers [][]byte
}

func (s *serverPipe) receive(line []byte, tooLarge *limitError) {
	if tooLarge != nil {
		id, _ := findID(tooLarge.head, tooLarge.tail)
		s.refuse(id, &jsonrpc.Error{Code: jsonrpc.CodeInvalidRequest, Message: tooLarge.Error()})
		return
	}
	messages, batch, err := decodeLine(line)
	if err != nil {
		var id jsonrpc.ID
		if err.Code != jsonrpc.CodeParseError {
			id, _ = findID(line, nil)
		}
		s.refuse(id, err)
		return
	}
	s.deliver(s.expect(messages, batch)...)
	for _, message := range messages {
		// A cancelled call may never be answered, and must not hold up the drain.
		if request, ok := message.(*jsonrpc.Request); ok && request.Method == "notifications/cancelled" {
			id, _ := jsonrpc.MakeID(gjson.GetBytes(request.Params, "requestId").Value())
			_, _ = s.settle(context.Background(), id, nil)
		}
	}
}

// expect notes which of the messages are owed an answer, and returns those to serve.
func (s *serverPipe) expect(messages []jsonrpc.Message, batch bool) (accepted []jsonrpc.Message) {
	owed := &reply{batch: batch}
	var repeated []jsonrpc.ID
	s.mu.Lock()
	for _, message := range messages {
		request, ok := message.(*jsonrpc.Request)
		switch {
		case !ok || !request.IsCall():
		case s.pending[request.ID] != nil:
			repeated = append(repeated, request.ID)
			continue
		case request.Method == "subscriptions/listen": // is answered only when the connection ends
		default:
			s.pending[request.ID] = owed
			owed.missing++
		}
		accepted = append(accepted, message)
	}
	if owed.missing > 0 {
		s.unanswered.Add(1)
	}
	s.mu.Unlock()
	for _, id := range repeated {
		s.refuse(id, &jsonrpc.Error{Code: jsonrpc.CodeInvalidRequest, Message: "a request with this id is still running"})
	}
	return accepted
}

func (s *serverPipe) refuse(id jsonrpc.ID, cause *jsonrpc.Error) {
	// Written by hand, since the SDK leaves out an id that should be null.
	line, _ := json.Marshal(map[string]any{"jsonrpc": "2.0", "id": id.Raw(), "error": cause})
	_ = s.writeLine(context.Background(), line)
}

// Write implements [mcp.Connection].
func (s *serverPipe) Write(ctx context.Context, message jsonrpc.Message) error {
	line, err := jsonrpc.EncodeMessage(message)
	if err != nil {
		return err
	}
	if response, ok := message.(*jsonrpc.Response); ok {
		if wasOwed, err := s.settle(ctx, response.ID, line); wasOwed {
			return err
		}
	}
	return s.writeLine(ctx, line)
}

// settle takes the answer to a call, or nil for none, and writes the reply to
// its line if that is now complete.
func (s *serverPipe) settle(ctx context.Context, id jsonrpc.ID, answer []byte) (wasOwed bool, err error) {
	s.mu.Lock()
	owed, wasOwed := s.pending[id]
	if !wasOwed {
		s.mu.Unlock()
		return false, nil
	}
	delete(s.pending, id)
	if owed.missing--; answer != nil {
		owed.answers = append(owed.answers, answer)
	}
	complete := owed.missing == 0
	s.mu.Unlock()
	if !complete {
		return true, nil
	}
	defer s.unanswered.Done()
	switch {
	case len(owed.answers) == 0:
		return true, nil
	case owed.batch:
		return true, s.writeLine(ctx, slices.Concat([]byte("["), bytes.Join(owed.answers, []byte(",")), []byte("]")))
	default:
		return true, s.writeLine(ctx, owed.answers[0])
	}
}
