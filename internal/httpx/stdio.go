package httpx

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"

	"perch/internal/mcp/wire"
)

// ReadServer passes the messages of a stdio server to receive, until its output
// ends. Lines that are not protocol, such as banners and logging, go to stray. A
// reply past a limit becomes an error, which fails its own call alone.
func ReadServer(stdout io.Reader, stray io.Writer, receive func(wire.Message)) {
	eachLine(stdout, func(line []byte, pastLimit *limitError) {
		if pastLimit != nil {
			_, _ = fmt.Fprintln(stray, "perch dropped a line:", pastLimit)
			if id := pastLimit.id(); id != nil {
				receive(wire.Response(id, nil, pastLimit))
			}
			return
		}
		messages, _, err := wire.Parse(line)
		if err != nil {
			_, _ = fmt.Fprintf(stray, "%s\n", line)
		}
		for _, message := range messages {
			receive(message)
		}
	})
}

// readClient passes the messages of a stdio client to receive, line by line,
// until its input ends. refuse gets the answer to each line that is broken.
func readClient(stdin io.Reader, refuse func(wire.Message), receive func(messages []wire.Message, batch bool)) {
	eachLine(stdin, func(line []byte, pastLimit *limitError) {
		if pastLimit != nil {
			refuse(invalidRequest(pastLimit.id(), pastLimit.Error()))
			return
		}
		switch messages, batch, malformed := wire.Parse(line); {
		case malformed == nil:
			receive(messages, batch)
		case malformed.Code == wire.CodeParseError:
			refuse(wire.Response(nil, nil, malformed))
		default:
			refuse(wire.Response(findID(line, nil), nil, malformed))
		}
	})
}

const stillRunning = "a request with this id is still running"

func invalidRequest(id json.RawMessage, why string) wire.Message {
	return wire.Response(id, nil, &wire.Error{Code: wire.CodeInvalidRequest, Message: why})
}

// batchLine joins the lines that answer a batch, leaving out those that are nil. It is nil if all are.
func batchLine(lines [][]byte) []byte {
	var answers []json.RawMessage
	for _, line := range lines {
		if line != nil {
			answers = append(answers, bytes.TrimSpace(line))
		}
	}
	if answers == nil {
		return nil
	}
	return append(wire.Array(answers), '\n')
}
