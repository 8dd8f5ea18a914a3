package brain

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/tidwall/gjson"

	"perch/internal/plain"
	"perch/internal/version"
)

// Endpoint is a model behind an HTTP API.
type Endpoint struct {
	// Name is the backend's, for errors.
	Name string
	// URL is the API's base, or the full URL of /chat/completions or /messages.
	URL string
	// Key is the only credential that is sent; none is read from the environment.
	Key   string
	Model string
	// Reasoning is how hard the model is to think: an effort such as "high", or for Anthropic a number of tokens.
	Reasoning string
	MaxTokens int
	// Patience, if not zero, bounds a silence of the server.
	Patience time.Duration
	// Secrets, like Key, are kept out of errors.
	Secrets []string
	// NoProxy keeps the requests on this machine, whatever the environment says.
	NoProxy bool
}

type object = map[string]any

var directTransport = &http.Transport{IdleConnTimeout: time.Minute}

func (e Endpoint) origin() string { return e.Name + ":" + e.Model }

// The routes at which the two APIs answer.
const (
	openAIRoute    = "/chat/completions"
	anthropicRoute = "/messages"
)

// address is the URL of one of those routes. A bare host stands for its /v1, as does any base of Anthropic's.
func (e Endpoint) address(route string) (*url.URL, error) {
	address, err := url.Parse(strings.TrimSpace(e.URL))
	if err != nil || address.Host == "" || address.Scheme != "http" && address.Scheme != "https" {
		return nil, fmt.Errorf("the backend %s has no valid URL; write one such as http://localhost:8000/v1 in config.yaml", e.Name)
	}
	given := strings.TrimRight(address.Path, "/")
	base := strings.TrimSuffix(strings.TrimSuffix(given, openAIRoute), anthropicRoute)
	lacksVersion := base == "" || route == anthropicRoute && !strings.HasSuffix(base, "/v1")
	if base == given && lacksVersion {
		base += "/v1"
	}
	address.Path, address.RawPath = base+route, ""
	return address, nil
}

// send makes one request, and has read read its response, unless that is a [*Refusal].
func (e Endpoint) send(ctx context.Context, method string, address *url.URL, header http.Header, body []byte, read func(*http.Response) error) error {
	ctx, silence := watchSilence(ctx, e.Name, e.Patience)
	defer silence.end(nil)
	var connected atomic.Bool
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { connected.Store(true) }})
	request, err := http.NewRequestWithContext(ctx, method, address.String(), bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header = header.Clone()
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("User-Agent", "perch/"+version.String())
	response, err := e.client().Do(request)
	if err == nil {
		defer response.Body.Close()
		silence.heard()
		response.Body = io.NopCloser(heardReader{response.Body, silence})
		if response.StatusCode >= http.StatusMultipleChoices {
			return e.refusalIn(response)
		}
		err = read(response)
	}
	if _, refused := errors.AsType[*Refusal](err); err == nil || refused {
		return err
	}
	return cmp.Or(context.Cause(ctx), e.explain(err, connected.Load()))
}

func (e Endpoint) client() *http.Client {
	client := &http.Client{CheckRedirect: func(next *http.Request, via []*http.Request) error {
		if first := via[0].URL; next.URL.Host != first.Host || next.URL.Scheme != first.Scheme || len(via) > 3 {
			return http.ErrUseLastResponse // the key is for this host alone
		}
		return nil
	}}
	if e.NoProxy {
		client.Transport = directTransport
	}
	return client
}

// explain words a failure of the network. The URL is left out, since a key may be written in it.
func (e Endpoint) explain(err error, connected bool) error {
	if withURL, ok := errors.AsType[*url.Error](err); ok {
		err = withURL.Err
	}
	cause := e.redact(err.Error())
	switch {
	case errors.Is(err, bufio.ErrTooLong):
		return eventTooLarge(e.Name)
	case connected || errors.Is(err, io.EOF) || errors.Is(err, syscall.ECONNRESET): // those two in a TLS handshake
		return lostError{fmt.Errorf("%w (%s)", brokeOff(e.Name), plain.Excerpt(cause, 200))}
	default:
		return fmt.Errorf("the brain %s failed: %s; check that it runs, and its URL in config.yaml", e.Name, cause)
	}
}

func brokeOff(backend string) error {
	return fmt.Errorf("the brain %s broke off in the middle of its answer; try again", backend)
}

func (e Endpoint) refusalIn(response *http.Response) error {
	body, _ := io.ReadAll(io.LimitReader(response.Body, 64<<10))
	if to, err := response.Location(); err == nil {
		body = fmt.Appendf(nil, "it has moved to %s://%s%s; write that in config.yaml", to.Scheme, to.Host, to.Path)
	}
	return e.refusal(response.StatusCode, response.Header, cmp.Or(string(body), http.StatusText(response.StatusCode)))
}

func (e Endpoint) refusal(status int, header http.Header, body string) error {
	message := body
	for _, path := range []string{"detail", "message", "error", "0.error.message", "error.message"} {
		message = cmp.Or(gjson.Get(body, path).Str, message)
	}
	return &Refusal{Backend: e.Name, Status: status, Message: e.redact(message), body: e.redact(body), header: header}
}

func (e Endpoint) redact(text string) string {
	return redact(text, append(slices.Clip(e.Secrets), e.Key))
}

func redact(text string, secrets []string) string {
	for _, secret := range secrets {
		if len(secret) >= 4 { // a shorter one is a placeholder, and part of other words
			text = strings.ReplaceAll(text, secret, "[secret]")
		}
	}
	return text
}
