package hub

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
)

// The requests of [Client.Open] grow with what has been read, between these sizes.
const leastAhead, mostAhead = 1 << 20, 4 << 20

// Open reads a file from its start, and fetches little more than is read. It is
// meant for headers; nothing is checked against the hash.
func (c *Client) Open(ctx context.Context, repo string, file File) (io.ReadCloser, error) {
	if c.offline {
		return os.Open(cachedBlob(repo, file))
	}
	return io.NopCloser(&rangeReader{ctx: ctx, client: c, repo: repo, file: file}), nil
}

type rangeReader struct {
	ctx    context.Context
	client *Client
	repo   string
	file   File

	// fetched is what is unread of the bytes before end.
	fetched []byte
	end     int64
}

func (r *rangeReader) Read(buffer []byte) (int, error) {
	if len(r.fetched) == 0 {
		if err := r.next(); err != nil {
			return 0, err
		}
	}
	n := copy(buffer, r.fetched)
	r.fetched = r.fetched[n:]
	return n, nil
}

func (r *rangeReader) next() error {
	if r.end >= r.file.Size {
		return io.EOF
	}
	piece := make([]byte, min(max(r.end, leastAhead), mostAhead, r.file.Size-r.end))
	header := http.Header{"Range": {fmt.Sprintf("bytes=%d-%d", r.end, r.end+int64(len(piece))-1)}}
	err := r.client.send(r.ctx, *r.client.HTTP, http.MethodGet, r.client.URL(r.repo, r.file.Path), header, func(response *http.Response) (err error) {
		if response.StatusCode != http.StatusPartialContent { // a mirror that ignores ranges
			_, err = io.CopyN(io.Discard, response.Body, r.end)
		}
		if err == nil {
			_, err = io.ReadFull(response.Body, piece)
		}
		return err
	})
	if err != nil {
		return r.client.Explain(r.repo, err)
	}
	r.fetched, r.end = piece, r.end+int64(len(piece))
	return nil
}
