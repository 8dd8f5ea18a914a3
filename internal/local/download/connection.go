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

// roundTrips is how long a request should last, in the server's round trips.
// Waiting for answers then costs a twentieth of the time, and on a fast link
// requests stay small, so that a killed download loses little in the sockets' buffers.
const roundTrips = 20

// connection fetches pieces, one request after another.
type connection struct {
	*Downloader
	part    *partial
	ranged  bool
	limiter *rate.Limiter
	buffer  []byte

	window    int64         // the size of the next request
	roundTrip time.Duration // the shortest that was seen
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

// request asks the original URL every time, so a signed redirect is always fresh.
func (c *connection) request(ctx context.Context, piece *span, wanted span) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	patience := cmp.Or(c.Stall, 30*time.Second)
	watchdog := time.AfterFunc(max(patience, c.FirstByte), func() {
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
		watchdog.Reset(patience)
		n, err := body.Read(c.buffer[:min(int64(len(c.buffer)), wanted.To-wanted.From)])
		watchdog.Stop()
		// Bytes that came before are not written again: they may be hashed already.
		repeated := min(int64(n), piece.From-wanted.From)
		wanted.From += int64(n)
		if err := c.part.write(piece, c.buffer[repeated:n]); err != nil {
			return Permanent(err)
		}
		if err != nil && wanted.From < wanted.To {
			return cmp.Or(context.Cause(ctx), fmt.Errorf("the connection broke (%w); run the command again, which keeps what is downloaded", err))
		}
		if err := c.limiter.WaitN(ctx, n); err != nil {
			return err
		}
	}
	c.resize(size, answered.Sub(asked), time.Since(answered))
	return nil
}

// resize sets the window from a request that waited for its answer, and then took so long over size bytes.
func (c *connection) resize(size int64, waited, took time.Duration) {
	c.roundTrip = min(cmp.Or(c.roundTrip, waited), waited)
	fitting := float64(size) * float64(roundTrips*c.roundTrip) / float64(max(took, 1))
	c.window = int64(min(max(fitting, minPiece), float64(2*c.window), maxPiece))
}

func (c *connection) open(ctx context.Context, wanted span) (io.ReadCloser, error) {
	header := http.Header{"Range": {fmt.Sprintf("bytes=%d-%d", wanted.From, wanted.To-1)}}
	response, err := Send(ctx, c.Client, http.MethodGet, c.part.URL, header)
	if err != nil {
		return nil, err
	}
	from := int64(-1)
	_, _ = fmt.Sscanf(response.Header.Get("Content-Range"), "bytes %d-", &from)
	partial := response.StatusCode == http.StatusPartialContent
	switch {
	case !partial && response.ContentLength >= 0 && response.ContentLength != c.part.Size:
		// Such as a proxy's sign-in page, which must not cost the bytes that are kept.
		err = fmt.Errorf("%s sent %d bytes for a file of %d; check your mirror or proxy, and run the command again", response.Request.URL.Host, response.ContentLength, c.part.Size)
	case partial && from == wanted.From, wanted == span{0, c.part.Size}:
		return response.Body, nil
	default:
		err = Permanent(errRangeIgnored)
	}
	_ = response.Body.Close()
	return nil, err
}
