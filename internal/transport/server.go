package transport

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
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
		switch owed, complete := s.collect(response.ID, line); {
		case owed == nil:
		case !complete:
			return nil
		default:
			defer s.unanswered.Done()
			if owed.batch {
				line = append(append([]byte("["), bytes.Join(owed.answers, []byte(","))...), ']')
			}
		}
	}
	return s.writeLine(ctx, line)
}

func (s *serverPipe) collect(id jsonrpc.ID, answer []byte) (owed *reply, complete bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if owed = s.pending[id]; owed == nil {
		return nil, false
	}
	delete(s.pending, id)
	owed.answers = append(owed.answers, answer)
	owed.missing--
	return owed, owed.missing == 0
}
