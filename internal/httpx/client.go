package httpx

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"net/url"
	"strings"
)

// NewJSONRequest posts body as JSON, or gets url if body is nil. bearer, if set, is its token.
func NewJSONRequest(ctx context.Context, url, bearer string, body any) (*http.Request, error) {
	method, header, payload := http.MethodGet, http.Header{}, []byte(nil)
	if body != nil {
		var err error
		if payload, err = json.Marshal(body); err != nil {
			return nil, err
		}
		method = http.MethodPost
		header.Set("Content-Type", "application/json")
	}
	if bearer != "" {
		header.Set("Authorization", "Bearer "+bearer)
	}
	request, err := http.NewRequestWithContext(ctx, method, url, bytes.NewReader(payload))
	if err != nil {
		return nil, err
	}
	request.Header = header
	return request, nil
}

// SameOrigin reports whether two addresses have the same scheme, host and port.
func SameOrigin(a, b *url.URL) bool {
	port := func(u *url.URL) string {
		return cmp.Or(u.Port(), map[string]string{"http": "80", "https": "443"}[u.Scheme])
	}
	return a.Scheme == b.Scheme && strings.EqualFold(a.Hostname(), b.Hostname()) && port(a) == port(b)
}

// OriginHeaders is a transport that adds headers to the requests for one origin.
// The headers may be secrets, so a redirect to another origin never carries them.
type OriginHeaders struct {
	Origin  *url.URL
	Headers map[string]string
	Next    http.RoundTripper
}

// RoundTrip implements [http.RoundTripper].
func (t OriginHeaders) RoundTrip(request *http.Request) (*http.Response, error) {
	if len(t.Headers) > 0 && SameOrigin(t.Origin, request.URL) {
		request = request.Clone(request.Context())
		for name, value := range t.Headers {
			request.Header.Set(name, value)
		}
	}
	return t.Next.RoundTrip(request)
}
