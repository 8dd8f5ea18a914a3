package download

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync"
	"time"

	"golang.org/x/time/rate"
)

// roundTrips is how long a request should last, in the server's round trips.
// Waiting for answers then costs a tenth of the time, and on a fast link
// requests stay small, so that a killed download loses little in the sockets' buffers.
const roundTrips = 10

// schedulerDelay is how much of a wait may be this process's own, while hashing keeps its cores busy.
const schedulerDelay = 10 * time.Millisecond

// latency is the shortest wait for an answer on any connection. Longer ones are
// mostly queueing that the download itself causes.
type latency struct {
	mu       sync.Mutex
	shortest time.Duration
}

func (l *latency) observe(waited time.Duration) (shortest time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.shortest = min(cmp.Or(l.shortest, waited), waited)
	return l.shortest
}

// connection fetches pieces, one request after another.
type connection struct {
	*Downloader
	part    *partial
	ranged  bool
	limiter *rate.Limiter
	buffer  []byte
	latency *latency

	// signed is where the file's URL last led. Asking there spares the hub's rate limit.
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
	c.resize(size, answered.Sub(asked), time.Since(asked))
	return nil
}

// resize sets the window after a request of size bytes. It goes by the average
// rate: one request that was already in the socket's buffer seems very fast.
func (c *connection) resize(size int64, waited, took time.Duration) {
	c.received += size
	c.busy += took
	fitting := float64(c.received) * float64(roundTrips*(c.latency.observe(waited)-schedulerDelay)) / float64(max(c.busy, 1))
	c.window = int64(min(max(fitting, minPiece), float64(2*c.window), maxPiece))
}

func (c *connection) open(ctx context.Context, wanted span) (io.ReadCloser, error) {
	header := http.Header{"Range": {fmt.Sprintf("bytes=%d-%d", wanted.From, wanted.To-1)}}
	address := cmp.Or(c.signed, c.part.URL)
	c.signed = ""
	response, err := Send(ctx, c.Client, http.MethodGet, address, header)
	if err != nil && address != c.part.URL && ctx.Err() == nil { // it may have expired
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
		// Such as a proxy's sign-in page, which must not cost the bytes that are kept.
		err = fmt.Errorf("%s sent %d bytes for a file of %d; check your mirror or proxy, and run the command again", response.Request.URL.Host, response.ContentLength, c.part.Size)
	case partial && from == wanted.From, wanted == span{0, c.part.Size}:
		c.signed = response.Request.URL.String()
		return response.Body, nil
	default:
		err = Permanent(errRangeIgnored)
	}
	_ = response.Body.Close()
	return nil, err
}
