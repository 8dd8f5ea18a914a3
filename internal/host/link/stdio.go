package link

import (
	"context"
	"errors"
	"io"

	"perch/internal/httpx"
	"perch/internal/mcp/wire"
)

// OverPipes greets a stdio server. stray receives the lines that are not protocol.
// The caller closes the pipes, after a failure too.
//
// "initialize" comes first, because older servers hang or exit on
// "server/discover", and those that are only modern answer it with an error.
func OverPipes(ctx context.Context, stdin io.Writer, stdout io.Reader, stray io.Writer, options Options) (*Session, error) {
	s := newSession("stdio", options)
	lines := pipes{session: s, outbox: make(chan []byte)}
	s.carrier = lines
	go lines.write(stdin)
	go func() {
		httpx.ReadServer(stdout, stray, func(m wire.Message) { s.receive(m, nil) })
		s.end(ErrClosed)
	}()

	greet := s.initialize
	if options.Revision == wire.Modern {
		greet = s.discover
	}
	err := greet(ctx)
	if _, refused := errors.AsType[*wire.Error](err); refused && options.Revision == "" {
		probing, cancel := context.WithTimeout(ctx, probeTime)
		defer cancel()
		if s.discover(probing) == nil {
			err = nil
		}
	}
	if err != nil {
		s.Close(err)
		return nil, err
	}
	if s.IsModern() {
		s.followLists(ctx)
	}
	return s, nil
}

// pipes writes from a goroutine of its own, so that a caller can give up on a server that has stopped reading.
type pipes struct {
	session *Session
	outbox  chan []byte
}

func (p pipes) write(stdin io.Writer) {
	for {
		select {
		case line := <-p.outbox:
			if _, err := stdin.Write(line); err != nil {
				p.session.end(ErrClosed)
			}
		case <-p.session.Done():
			return
		}
	}
}

func (p pipes) send(ctx context.Context, m wire.Message, _ *call) error {
	select {
	case p.outbox <- m.Line():
		return nil
	case <-p.session.Done():
		return &NotSentError{p.session.Err()}
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (pipes) close() {}
