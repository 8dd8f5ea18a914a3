package brain

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"time"

	"github.com/tidwall/gjson"
)

const (
	retries      = 3
	firstBackOff = 250 * time.Millisecond
	// longestWait is the longest Retry-After that a turn sits out.
	longestWait = time.Minute
)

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
	for try := 0; ; {
		encoded, err := json.Marshal(x.body)
		if err != nil {
			return false, err
		}
		var took bool
		var advice http.Header
		err = e.send(ctx, http.MethodPost, x.route, x.header, encoded, func(response *http.Response) (err error) {
			if advice = response.Header; response.StatusCode >= http.StatusMultipleChoices {
				return e.refusalIn(response)
			}
			ended, err = readEvents(response.Body, func(event gjson.Result) error {
				if problem := event.Get("error"); problem.Type != gjson.Null || event.Get("object").Str == "error" {
					return e.refusal(0, event.Raw)
				}
				took = x.receive(event) || took
				return nil
			})
			return err
		})
		switch wait := retryAfter(advice, time.Now()); {
		case err == nil || took || ctx.Err() != nil:
			return ended, err
		case concede(x.body, err, x.concessions):
		case try == retries || !passes(err, advice):
			return false, err
		case wait > longestWait:
			return false, fmt.Errorf("%w; it asks to be tried again in %v", err, wait.Round(time.Second))
		default:
			if err := e.sitOut(ctx, max(wait, firstBackOff<<try), x.emit); err != nil {
				return false, err
			}
			try++
		}
	}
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

// passes reports whether the same request may succeed later. Both providers may say so in a header.
func passes(err error, advice http.Header) bool {
	if should, unsaid := strconv.ParseBool(advice.Get("X-Should-Retry")); unsaid == nil {
		return should
	}
	refusal, refused := errors.AsType[*Refusal](err)
	_, lost := errors.AsType[lostError](err)
	return lost || refused && refusal.passes()
}

// retryAfter is how long a response asks its client to wait, or zero.
func retryAfter(header http.Header, now time.Time) time.Duration {
	const year = 365 * 24 * 3600 // keeps the product below from overflowing
	if ms, err := strconv.ParseFloat(header.Get("Retry-After-Ms"), 64); err == nil && ms > 0 {
		return time.Duration(min(ms, year) * float64(time.Millisecond))
	}
	if seconds, err := strconv.ParseFloat(header.Get("Retry-After"), 64); err == nil && seconds > 0 {
		return time.Duration(min(seconds, year) * float64(time.Second))
	}
	if date, err := http.ParseTime(header.Get("Retry-After")); err == nil {
		return date.Sub(now)
	}
	return 0
}
