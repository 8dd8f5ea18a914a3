package brain

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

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

// address is the URL of a route of the API. A bare host stands for its /v1.
func (e Endpoint) address(route string) (*url.URL, error) {
	address, err := url.Parse(strings.TrimSpace(e.URL))
	if err != nil || address.Host == "" || address.Scheme != "http" && address.Scheme != "https" {
		return nil, fmt.Errorf("the backend %s has no valid URL; write one such as http://localhost:8000/v1 in config.yaml", e.Name)
	}
	given := strings.TrimRight(address.Path, "/")
	base := strings.TrimSuffix(strings.TrimSuffix(given, "/chat/completions"), "/messages")
	if base == given && (base == "" || route == "/messages" && !strings.HasSuffix(base, "/v1")) {
		base += "/v1"
	}
	address.Path, address.RawPath = base+route, ""
	return address, nil
}

// send makes one request, and has read read its response.
func (e Endpoint) send(ctx context.Context, method, route string, header http.Header, body []byte, read func(*http.Response) error) error {
	address, err := e.address(route)
	if err != nil {
		return err
	}
	ctx, silence := watchSilence(ctx, e.Name, e.Patience)
	defer silence.end(nil)
	request, err := http.NewRequestWithContext(ctx, method, address.String(), bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header = header.Clone()
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("User-Agent", "perch/"+version.String())
	client := http.Client{CheckRedirect: func(next *http.Request, via []*http.Request) error {
		if next.URL.Host != address.Host || next.URL.Scheme != address.Scheme || len(via) > 3 {
			return http.ErrUseLastResponse // the key is for this host alone
		}
		return nil
	}}
	if e.NoProxy {
		client.Transport = directTransport
	}
	response, err := client.Do(request)
	if err == nil {
		defer response.Body.Close()
		silence.heard()
		response.Body = io.NopCloser(heardReader{response.Body, silence})
		err = read(response)
	}
	if _, refused := errors.AsType[*Refusal](err); err == nil || refused {
		return err
	}
	return cmp.Or(context.Cause(ctx), e.unreachable(err))
}

func (e Endpoint) unreachable(err error) error {
	if withURL, ok := errors.AsType[*url.Error](err); ok {
		err = withURL.Err
	}
	network, isNetwork := errors.AsType[*net.OpError](err)
	if isNetwork && network.Op == "read" || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return lostError{brokeOff(e.Name)}
	}
	return fmt.Errorf("the brain %s failed: %s; check that it runs, and its URL in config.yaml", e.Name, e.redact(err.Error()))
}

func brokeOff(backend string) error {
	return fmt.Errorf("the brain %s broke off in the middle of its answer; try again", backend)
}

func (e Endpoint) refusalIn(response *http.Response) error {
	body, _ := io.ReadAll(io.LimitReader(response.Body, 64<<10))
	if to, err := response.Location(); err == nil {
		body = fmt.Appendf(nil, "it has moved to %s://%s%s; write that in config.yaml", to.Scheme, to.Host, to.Path)
	}
	return e.refusal(response.StatusCode, cmp.Or(string(body), http.StatusText(response.StatusCode)))
}

func (e Endpoint) refusal(status int, body string) error {
	message := body
	for _, path := range []string{"detail", "message", "error", "0.error.message", "error.message"} {
		message = cmp.Or(gjson.Get(body, path).Str, message)
	}
	return &Refusal{Backend: e.Name, Status: status, Message: e.redact(message), body: e.redact(body)}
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

// models lists the ids at the API's /models.
func (e Endpoint) models(ctx context.Context, header http.Header) (ids []string, err error) {
	err = e.send(ctx, http.MethodGet, "/models", header, nil, func(response *http.Response) error {
		if response.StatusCode != http.StatusOK {
			return e.refusalIn(response)
		}
		body, err := io.ReadAll(io.LimitReader(response.Body, maxEventSize))
		for _, id := range gjson.GetBytes(body, "data.#.id").Array() {
			ids = append(ids, id.String())
		}
		return err
	})
	return ids, err
}
