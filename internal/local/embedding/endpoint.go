package embedding

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"strings"
	"sync/atomic"

	"github.com/tidwall/gjson"

	"perch/internal/config"
	"perch/internal/httpx"
	"perch/internal/local/download"
	"perch/internal/mcp/wire"
	"perch/internal/plain"
)

// Endpoint is an OpenAI-compatible embeddings API.
type Endpoint struct {
	// Name is the backend's, for errors.
	Name string
	// URL is a base URL, or the full URL of /embeddings or /chat/completions.
	URL        string
	Key, Model string
	// Secrets are the values that references put into URL.
	Secrets []string
}

// EndpointOf resolves search.embeddings, which is to be a "backend:model".
func EndpointOf(cfg *config.Config) (Endpoint, error) {
	route, err := cfg.LLM.ChatRoute(cfg.Search.Embeddings)
	if err == nil && route.Backend.Kind() != config.OpenAIKind || route.IsLocal() {
		err = fmt.Errorf("the backend %s has no embeddings API; name one with an OpenAI-compatible URL, or write local", route.Name)
	}
	e := Endpoint{Name: route.Name, Model: route.Model}
	if err == nil {
		e.URL, e.Secrets, err = cfg.Secrets.Expand(route.Backend.HTTP)
	}
	if err == nil && route.Backend.APIKeyEnv != "" {
		e.Key, err = cfg.Secrets.Lookup(route.Backend.APIKeyEnv)
	}
	if err != nil {
		return Endpoint{}, fmt.Errorf("search.embeddings in config.yaml: %w", err)
	}
	return e, nil
}

// Embed returns a vector for each text, and sits out a rate limit or a lost connection.
// Its errors hold neither the URL nor the key.
func (e Endpoint) Embed(ctx context.Context, texts []string) ([][]float32, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, answerTimeout, errTimeout)
	defer cancel()
	var body []byte
	err := download.Retry{Attempts: 3}.Do(ctx, func() (_ bool, err error) {
		var connected atomic.Bool
		trace := &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { connected.Store(true) }}
		body, err = e.post(httptrace.WithClientTrace(ctx, trace), map[string]any{"model": e.Model, "input": texts})
		if failed, ok := errors.AsType[*url.Error](err); ok {
			err = fmt.Errorf("the backend %s cannot be reached (%w); check its http in config.yaml", e.Name, failed.Err)
		}
		if err != nil && !connected.Load() {
			err = download.Permanent(err)
		}
		return false, err
	})
	if err != nil {
		return nil, err
	}
	var answer struct {
		Data []struct {
			Index     *int
			Embedding []float32
		}
	}
	if json.Unmarshal(body, &answer) != nil || len(answer.Data) != len(texts) {
		return nil, fmt.Errorf("the backend %s answered with no vector for each text; check that %s is an embedding model", e.Name, e.Model)
	}
	vectors := make([][]float32, len(texts))
	for i, item := range answer.Data {
		if item.Index != nil && 0 <= *item.Index && *item.Index < len(texts) {
			i = *item.Index
		}
		vectors[i] = item.Embedding
	}
	return vectors, nil
}

func (e Endpoint) post(ctx context.Context, payload any) ([]byte, error) {
	address, err := url.Parse(strings.TrimSpace(e.URL))
	if err != nil {
		return nil, fmt.Errorf("the http of the backend %s is not a URL; mend it in config.yaml", e.Name)
	}
	base := strings.TrimSuffix(strings.TrimSuffix(strings.TrimRight(address.Path, "/"), "/chat/completions"), "/embeddings")
	address.Path = cmp.Or(base, "/v1") + "/embeddings"
	request, err := httpx.NewJSONRequest(ctx, address.String(), e.Key, payload)
	if err != nil {
		return nil, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, wire.MaxSize))
	if err != nil || response.StatusCode == http.StatusOK {
		return body, err
	}
	message := cmp.Or(gjson.GetBytes(body, "error.message").Str, gjson.GetBytes(body, "error").Str, string(body))
	for _, secret := range append([]string{e.Key}, e.Secrets...) {
		if secret != "" {
			message = strings.ReplaceAll(message, secret, "…")
		}
	}
	return nil, &download.StatusError{Code: response.StatusCode, Host: "the backend " + e.Name, Header: response.Header, Detail: plain.Excerpt(message, 200)}
}
