package download

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"perch/internal/backoff"
	"perch/internal/plain"
	"perch/internal/version"
)

// NewTransport returns a transport that honours the proxy and CA variables. It
// speaks HTTP/1 only, since HTTP/2 would fold parallel ranges into one connection.
func NewTransport(headerTimeout time.Duration) *http.Transport {
	var protocols http.Protocols
	protocols.SetHTTP1(true)
	return &http.Transport{
		Proxy:                 http.ProxyFromEnvironment,
		DialContext:           (&net.Dialer{Timeout: 10 * time.Second}).DialContext,
		TLSHandshakeTimeout:   15 * time.Second,
		ResponseHeaderTimeout: headerTimeout,
		IdleConnTimeout:       30 * time.Second,
		MaxIdleConnsPerHost:   16,
		DisableCompression:    true,
		Protocols:             &protocols,
	}
}

// StatusError is an HTTP answer of 400 or above.
type StatusError struct {
	Code   int
	Host   string
	Header http.Header
	// Detail is the server's own short explanation, if it gave one.
	Detail string
	// Redirected says that the answer came after a redirect.
	Redirected bool
}

func (e *StatusError) Error() string {
	text := fmt.Sprintf("%s answered %d %s", e.Host, e.Code, http.StatusText(e.Code))
	if e.Detail != "" {
		text += " (" + e.Detail + ")"
	}
	return text
}

// temporary reports whether asking again may help. A refusal after a redirect usually means that a
// signed URL has expired. One with the hub's own error code is final: it comes from a renamed repository.
func (e *StatusError) temporary() bool {
	expired := e.Redirected && e.Header.Get("X-Error-Code") == ""
	return e.Code >= 500 || e.Code == http.StatusTooManyRequests || e.Code == http.StatusRequestTimeout || expired
}

// wait is the pause that the server asked for, or zero.
func (e *StatusError) wait() time.Duration {
	// The hub sends its quota with every answer, so the time of its reset matters only when none remains.
	_, quota, _ := strings.Cut(strings.ReplaceAll(e.Header.Get("RateLimit"), " ", ""), ";")
	var reset int
	if n, _ := fmt.Sscanf(quota, "r=0;t=%d", &reset); n == 1 && e.Code == http.StatusTooManyRequests {
		return time.Duration(reset+1) * time.Second // the hub rounds it down
	}
	return backoff.RetryAfter(e.Header)
}

// UnreachableError is a request that got no answer. It names the host and not
// the URL, which may be signed.
type UnreachableError struct {
	Host  string
	Cause error
}

func (e *UnreachableError) Error() string { return fmt.Sprintf("cannot reach %s: %v", e.Host, e.Cause) }
func (e *UnreachableError) Unwrap() error { return e.Cause }

// send makes one request. It fails with a [*StatusError] or an [*UnreachableError].
func send(ctx context.Context, client *http.Client, method, address string, header http.Header) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, method, address, nil)
	if err != nil {
		return nil, permanentError{err}
	}
	maps.Copy(request.Header, header)
	request.Header.Set("User-Agent", "perch/"+version.String())
	response, err := client.Do(request)
	if failed, ok := errors.AsType[*url.Error](err); ok {
		host := request.URL.Host
		if last, err := url.Parse(failed.URL); err == nil && last.Host != "" {
			host = last.Host
		}
		return nil, &UnreachableError{Host: host, Cause: failed.Err}
	}
	if err != nil || response.StatusCode < 400 {
		return response, err
	}
	defer response.Body.Close()
	detail := response.Header.Get("X-Error-Message")
	if body, _ := io.ReadAll(io.LimitReader(response.Body, 200)); detail == "" && !strings.ContainsAny(string(body), "<{") {
		detail = string(body)
	}
	return nil, &StatusError{
		Code: response.StatusCode, Host: response.Request.URL.Host, Header: response.Header,
		Detail: plain.Excerpt(detail, 120), Redirected: response.Request.Response != nil,
	}
}
