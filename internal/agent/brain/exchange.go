package brain

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"strings"

	"github.com/openai/openai-go/v3/option"
)

// exchange is what the SDK does not tell of its last request: an error that is
// not of OpenAI's own shape, and whether the stream reached its end mark.
type exchange struct {
	status  int
	refusal string
	sawEnd  bool

	io.ReadCloser
	tail []byte
}

const (
	endMark          = "[DONE]"
	maxWholeResponse = 64 << 20
)

// observe is an [option.Middleware]. It also makes a stream of an answer that came in one piece.
func (e *exchange) observe(request *http.Request, next option.MiddlewareNext) (*http.Response, error) {
	response, err := next(request)
	if *e = (exchange{}); err != nil {
		return response, err
	}
	refused := response.StatusCode >= http.StatusBadRequest
	if refused || strings.HasPrefix(response.Header.Get("Content-Type"), "application/json") {
		body, _ := io.ReadAll(io.LimitReader(response.Body, maxWholeResponse))
		_ = response.Body.Close()
		if event := bytes.NewBufferString("data: "); refused {
			e.status, e.refusal = response.StatusCode, string(body)
		} else if json.Compact(event, body) == nil {
			body = append(event.Bytes(), "\n\ndata: "+endMark+"\n\n"...)
		}
		response.Body = io.NopCloser(bytes.NewReader(body))
	}
	e.ReadCloser, response.Body = response.Body, e
	return response, nil
}

func (e *exchange) Read(p []byte) (int, error) {
	n, err := e.ReadCloser.Read(p)
	e.tail = append(e.tail, p[max(0, n-32):n]...)
	e.tail = e.tail[max(0, len(e.tail)-32):]
	e.sawEnd = bytes.HasSuffix(bytes.TrimSpace(e.tail), []byte(endMark))
	return n, err
}
