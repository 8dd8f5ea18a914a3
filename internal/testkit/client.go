package testkit

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"perch/internal/mcp/wire"
)

// Client is one session of Streamable HTTP, on a connection of its own. It does as
// little as it can, so that what is measured is the other end.
type Client struct {
	url    string
	header http.Header
	http   *http.Client
	lastID int
	reply  bytes.Buffer
}

// Dial begins a session. token may be empty.
func Dial(t testing.TB, url, token string) *Client {
	t.Helper()
	c := &Client{url: url, http: &http.Client{Transport: new(http.Transport)}, header: http.Header{
		"Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"}, "Authorization": {"Bearer " + token},
	}}
	t.Cleanup(c.Close)
	_, err := c.Request(wire.Initialize, `{"protocolVersion":"2025-06-18","capabilities":{},"clientInfo":{"name":"load","version":"1"}}`)
	Must(t, err)
	c.header.Set(wire.HeaderRevision, "2025-06-18")
	_, err = c.post(`{"jsonrpc":"2.0","method":"notifications/initialized"}`)
	Must(t, err)
	return c
}

// Close closes the connection.
func (c *Client) Close() { c.http.CloseIdleConnections() }

// Call returns the unparsed response to a tool's call. It holds until the next request.
func (c *Client) Call(tool, arguments string) ([]byte, error) {
	return c.Request(wire.CallTool, `{"name":"`+tool+`","arguments":`+arguments+`}`)
}

// Request is [Client.Call] for any method.
func (c *Client) Request(method, params string) ([]byte, error) {
	c.lastID++
	return c.post(fmt.Sprintf(`{"jsonrpc":"2.0","id":%d,"method":%q,"params":%s}`, c.lastID, method, params))
}

func (c *Client) post(body string) ([]byte, error) {
	request, err := http.NewRequest(http.MethodPost, c.url, strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header = c.header
	response, err := c.http.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if id := response.Header.Get(wire.HeaderSession); id != "" && c.lastID == 1 {
		c.header = c.header.Clone()
		c.header.Set(wire.HeaderSession, id)
	}
	c.reply.Reset()
	if _, err = io.Copy(&c.reply, response.Body); err == nil && response.StatusCode >= http.StatusMultipleChoices {
		err = fmt.Errorf("%s: %.200s", response.Status, c.reply.Bytes())
	}
	return c.reply.Bytes(), err
}
