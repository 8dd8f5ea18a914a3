package brain

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"time"

	"perch/internal/backoff"

	"github.com/tidwall/gjson"
)

const (
	retries      = 3
	firstBackOff = 250 * time.Millisecond
	// longestWait is the longest Retry-After that a turn sits out.
	longestWait = time.Minute
)

// filteredNotice comes with a reply whose calls are dropped, since the filter may have cut one short.
const filteredNotice = "The provider's content filter ended the reply."

// exchange is one request for a reply.
type exchange struct {
	route       string
	header      http.Header
	body        object
	concessions []concession
	emit        func(Delta)
	// receive is passed each event, and reports whether it took anything from it.
	receive func(gjson.Result) (took bool)
}

// stream makes an exchange, and reports whether its answer came to the end mark. As long as
// nothing was taken from it, a failure that may pass, or that a concession answers, is tried again.
func (e Endpoint) stream(ctx context.Context, x exchange) (ended bool, err error) {
	address, err := e.address(x.route)
	if err != nil {
		return false, err
	}
	for try := 0; ; {
		ended, took, err := e.attempt(ctx, address, x)
		if err == nil || took || ctx.Err() != nil {
			return ended, err
		}
		if concede(x.body, err, x.concessions) {
			continue
		}
		wait, passes := mayPass(err)
		if !passes || try == retries {
			return false, err
		}
		if wait > longestWait {
			return false, fmt.Errorf("%w; it asks to be tried again in %v", err, wait.Round(time.Second))
		}
		if err := e.sitOut(ctx, max(wait, firstBackOff<<try), x.emit); err != nil {
			return false, err
		}
		try++
	}
}

// attempt sends an exchange's body, as it is now, once.
func (e Endpoint) attempt(ctx context.Context, address *url.URL, x exchange) (ended, took bool, err error) {
	encoded, err := json.Marshal(x.body)
	if err != nil {
		return false, false, err
	}
	err = e.send(ctx, http.MethodPost, address, x.header, encoded, func(response *http.Response) (err error) {
		ended, err = readEvents(response.Body, func(event gjson.Result) error {
			if event.Get("error").Type != gjson.Null || event.Get("object").Str == "error" {
				return e.refusal(0, response.Header, event.Raw)
			}
			took = x.receive(event) || took
			return nil
		})
		return err
	})
	return ended, took, err
}

func (e Endpoint) sitOut(ctx context.Context, wait time.Duration, emit func(Delta)) error {
	if wait > time.Second {
		emit(Delta{Wait: fmt.Sprintf("The brain %s is busy; trying again in %v…", e.Name, wait.Round(time.Second))})
	}
	select {
	case <-time.After(wait):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// lostError is a connection that was made, and then failed.
type lostError struct{ error }

// mayPass reports whether the same request may succeed later, and how long the server asks to wait.
func mayPass(err error) (wait time.Duration, passes bool) {
	if refusal, refused := errors.AsType[*Refusal](err); refused {
		return backoff.RetryAfter(refusal.header), refusal.passes()
	}
	_, lost := errors.AsType[lostError](err)
	return 0, lost
}
