package download

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"golang.org/x/time/rate"
)

const (
	// roundTrips is how long a request should last, counted in round trips to the server. Waiting for
	// answers then costs a tenth of the time. Longer requests would lose more when a download is killed.
	roundTrips = 10
	// schedulerDelay is the part of a round trip that may be this process's own, while hashing keeps its cores busy.
	schedulerDelay = 10 * time.Millisecond
)

// connection fetches pieces, one request after another.
type connection struct {
	*Downloader
	part    *partial
	ranged  bool
	limiter *rate.Limiter
	buffer  []byte

	// signed is the URL that the file's own last redirected to. Requests to it do not count against the hub's rate limit.
	signed   string
	window   int64 // the size of the next request
	received int64
	busy     time.Duration
}

func (c *connection) fetchPiece(ctx context.Context, piece *span) error {
	return c.Retry.Do(ctx, func() (progressed bool, err error) {
		before := piece.From
		for piece.From < piece.To && err == nil {
			wanted := span{0, c.part.Size}
			if c.ranged {
				wanted = span{piece.From, min(piece.From+c.window, piece.To)}
			}
			err = c.request(ctx, piece, wanted)
		}
		return piece.From > before, err
	})
}

func (c *connection) request(ctx context.Context, piece *span, wanted span) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	stall := cmp.Or(c.Stall, 30*time.Second)
	watchdog := time.AfterFunc(max(stall, c.FirstByte), func() {
		cancel(errors.New("the connection went silent; check the network and run the command again, which keeps what is downloaded"))
	})
	defer watchdog.Stop()

	asked, size := time.Now(), wanted.To-wanted.From
	body, err := c.open(ctx, wanted)
	if err != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	defer body.Close()
	answered := time.Now()
	for wanted.From < wanted.To {
		watchdog.Reset(stall)
		n, err := body.Read(c.buffer[:min(int64(len(c.buffer)), wanted.To-wanted.From)])
		watchdog.Stop()
		// A server that ignores ranges repeats the start. Those bytes may be hashed already, so they are not written again.
		repeated := min(int64(n), piece.From-wanted.From)
		wanted.From += int64(n)
		if err := c.part.write(piece, c.buffer[repeated:n]); err != nil {
			return permanentError{err}
		}
		if err != nil && wanted.From < wanted.To {
			return cmp.Or(context.Cause(ctx), fmt.Errorf("the connection broke (%w); run the command again, which keeps what is downloaded", err))
		}
		if err := c.limiter.WaitN(ctx, n); err != nil {
			return err
		}
	}
	c.resize(size, answered.Sub(asked), time.Since(asked))
	return nil
}

// resize sets the window after a request of size bytes. It uses the average rate,
// since a single answer that was already in the socket's buffer would seem very fast.
func (c *connection) resize(size int64, waited, took time.Duration) {
	c.received += size
	c.busy += took
	fitting := float64(c.received) * float64(roundTrips*(c.part.roundTrip(waited)-schedulerDelay)) / float64(max(c.busy, 1))
	c.window = int64(min(max(fitting, minPiece), float64(2*c.window), maxPiece))
}

func (c *connection) open(ctx context.Context, wanted span) (io.ReadCloser, error) {
	header := http.Header{"Range": {fmt.Sprintf("bytes=%d-%d", wanted.From, wanted.To-1)}}
	address := cmp.Or(c.signed, c.part.URL)
	c.signed = ""
	response, err := send(ctx, c.Client, http.MethodGet, address, header)
	if err != nil && address != c.part.URL && ctx.Err() == nil { // the signed URL may have expired
		return c.open(ctx, wanted)
	}
	if err != nil {
		return nil, err
	}
	from := int64(-1)
	_, _ = fmt.Sscanf(response.Header.Get("Content-Range"), "bytes %d-", &from)
	partial := response.StatusCode == http.StatusPartialContent
	switch {
	case !partial && response.ContentLength >= 0 && response.ContentLength != c.part.Size:
		// This may be a proxy's sign-in page. Taking it for a server without ranges would discard the download so far.
		err = fmt.Errorf("%s sent %d bytes for a file of %d; check your mirror or proxy, and run the command again", response.Request.URL.Host, response.ContentLength, c.part.Size)
	case partial && from == wanted.From, wanted == span{0, c.part.Size}:
		c.signed = response.Request.URL.String()
		return response.Body, nil
	default:
		err = permanentError{errRangeIgnored}
	}
	_ = response.Body.Close()
	return nil, err
}
