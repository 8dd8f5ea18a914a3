package httpx

import (
	"bytes"
	"context"
	"encoding/json"
	"net/http"
)

// NewJSONRequest posts body as JSON, or gets url if body is nil. bearer, if set, is its token.
func NewJSONRequest(ctx context.Context, url, bearer string, body any) (*http.Request, error) {
	method, payload := http.MethodGet, []byte(nil)
	if body != nil {
		var err error
		if payload, err = json.Marshal(body); err != nil {
			return nil, err
		}
		method = http.MethodPost
	}
	request, err := http.NewRequestWithContext(ctx, method, url, bytes.NewReader(payload))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	if bearer != "" {
		request.Header.Set("Authorization", "Bearer "+bearer)
	}
	return request, nil
}
