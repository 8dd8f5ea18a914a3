package hub

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
)

// readAhead is how much of a file one request of [Client.Open] asks for.
const readAhead = 4 << 20

// Open reads a file from its start, and fetches little more than is read. It is
// meant for headers; nothing is checked against the hash.
func (c *Client) Open(ctx context.Context, repo string, file File) (io.ReadCloser, error) {
	if c.offline {
		return os.Open(cachedBlob(repo, file))
	}
	return &rangeReader{ctx: ctx, client: c, repo: repo, file: file, body: http.NoBody}, nil
}

type rangeReader struct {
	ctx    context.Context
	client *Client
	repo   string
	file   File

	body        io.ReadCloser
	offset, end int64
}

func (r *rangeReader) Read(buffer []byte) (int, error) {
	if r.offset >= r.file.Size {
		return 0, io.EOF
	}
	if r.offset == r.end {
		if err := r.next(); err != nil {
			return 0, err
		}
	}
	n, err := io.ReadAtLeast(r.body, buffer[:min(int64(len(buffer)), r.end-r.offset)], 1)
	r.offset += int64(n)
	if err != nil {
		return n, fmt.Errorf("the connection to the hub broke while reading %s; run the command again", r.file.Path)
	}
	return n, nil
}

func (r *rangeReader) next() error {
	_ = r.body.Close()
	r.end = min(r.offset+readAhead, r.file.Size)
	header := http.Header{"Range": {fmt.Sprintf("bytes=%d-%d", r.offset, r.end-1)}}
	response, err := r.client.send(r.ctx, r.client.HTTP, http.MethodGet, r.client.URL(r.repo, r.file.Path), header) //nolint:bodyclose // Close does
	if err != nil {
		return r.client.Explain(r.repo, err)
	}
	r.body = response.Body
	if response.StatusCode != http.StatusPartialContent { // a mirror that ignores ranges
		r.end = r.file.Size
		_, err = io.CopyN(io.Discard, r.body, r.offset)
	}
	return err
}

func (r *rangeReader) Close() error { return r.body.Close() }
