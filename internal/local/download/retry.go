package download

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"perch/internal/backoff"
)

// Retry repeats what fails for a temporary reason. The zero value is ready.
type Retry struct {
	// Attempts is how many may fail in a row without progress. The default is 7.
	Attempts int
	// Pause is the first wait, which then doubles. The default is half a second.
	Pause time.Duration
	// Notify, if set, is told of each wait that is long enough to be noticed.
	Notify func(message string)
	// FailFast makes [Retry.Read] give up at once, unless the server answered 5xx or broke off.
	FailFast bool
}

// longestWait bounds the wait that a server can ask for.
const longestWait = 10 * time.Minute

// permanentError is one that another attempt cannot mend.
type permanentError struct{ error }

// Do calls attempt until it succeeds or fails for good. An attempt that made
// progress resets the count of failures.
func (r Retry) Do(ctx context.Context, attempt func() (progressed bool, err error)) error {
	pauses := backoff.Backoff{First: cmp.Or(r.Pause, 500*time.Millisecond), Longest: longestWait}
	for {
		progressed, err := attempt()
		if permanent, ok := errors.AsType[permanentError](err); ok {
			return permanent.error
		}
		if err == nil {
			return nil
		}
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if progressed {
			pauses.Reset()
		}
		wait := pauses.Next()
		if status, ok := errors.AsType[*StatusError](err); ok {
			wait = max(wait, status.wait())
			if !status.temporary() || wait > longestWait {
				return err
			}
		}
		if pauses.Failures() >= cmp.Or(r.Attempts, 7) {
			return err
		}
		if r.Notify != nil && wait > 3*time.Second {
			r.Notify(fmt.Sprintf("%v; trying again in %v", err, wait.Round(time.Second)))
		}
		if err := backoff.Sleep(ctx, wait); err != nil {
			return err
		}
	}
}

// Reply is a response whose body has been read into Data, and closed.
type Reply struct {
	*http.Response
	Data []byte
}

// Read makes a request for a short answer, and reads at most limit bytes of that. It repeats
// both after a temporary failure, and fails with a [*StatusError] or an [*UnreachableError].
func (r Retry) Read(ctx context.Context, client *http.Client, method, address string, header http.Header, limit int64) (reply Reply, err error) {
	err = r.Do(ctx, func() (bool, error) {
		response, err := send(ctx, client, method, address, header)
		if status, ok := errors.AsType[*StatusError](err); err != nil && r.FailFast && (!ok || status.Code < 500) {
			err = permanentError{err}
		}
		if err != nil {
			return false, err
		}
		defer response.Body.Close()
		reply.Response = response
		if reply.Data, err = io.ReadAll(io.LimitReader(response.Body, limit)); err != nil {
			return false, &UnreachableError{Host: response.Request.URL.Host, Cause: err}
		}
		return false, nil
	})
	return reply, err
}
