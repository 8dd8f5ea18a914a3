package transport

import (
	"fmt"
	"io"

	"perch/internal/rpc"
)

// ReadServer passes the messages of a stdio server to receive, until its output
// ends. Lines that are not protocol, such as banners and logging, go to stray. A
// reply past a limit becomes an error, which fails its own call alone.
func ReadServer(stdout io.Reader, stray io.Writer, receive func(rpc.Message)) {
	eachLine(stdout, func(line []byte, tooLarge *limitError) {
		if tooLarge != nil {
			_, _ = fmt.Fprintln(stray, "perch dropped a line:", tooLarge)
			if response, found := tooLarge.response(); found {
				receive(response)
			}
			return
		}
		messages, _, err := rpc.Parse(line)
		if err != nil {
			_, _ = fmt.Fprintf(stray, "%s\n", line)
		}
		for _, message := range messages {
			receive(message)
		}
	})
}

// response is the error in place of the reply that the line was, if its id shows.
func (e *limitError) response() (response rpc.Message, found bool) {
	id, found := findID(e.head, e.tail)
	return rpc.Response(rpc.Encode(id.Raw()), nil, e), found
}
