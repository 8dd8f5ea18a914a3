package openai_test

import (
	"net/http"
	"net/http/httptest"
	"slices"
	"sync/atomic"
	"testing"

	"perch/internal/llm/openai"
	"perch/internal/llm/remote"
	kit "perch/internal/testkit"
)

func embedder(e remote.Endpoint) openai.Client { return openai.Client{Endpoint: e} }

func TestAnEmbeddingsEndpointTakesAnyFormOfItsURLAndSitsOutARateLimit(t *testing.T) {
	t.Parallel()
	var requests atomic.Int32
	service := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case requests.Add(1) == 1:
			w.WriteHeader(http.StatusTooManyRequests)
		case r.URL.Path != "/v1/embeddings" || r.Header.Get("Authorization") != "Bearer k":
			w.WriteHeader(http.StatusNotFound)
		default:
			kit.ServeEmbeddings(w, r)
		}
	}))
	defer service.Close()
	for _, path := range []string{"", "/v1/", "/v1/embeddings", "/v1/chat/completions?api-version=1"} {
		vectors, err := embedder(remote.Endpoint{URL: service.URL + path, Key: "k"}).Embed(t.Context(), []string{"echo", "rain"})
		if err != nil || !slices.Equal(vectors[0], kit.Meaning("echo")) || !slices.Equal(vectors[1], kit.Meaning("rain")) {
			t.Errorf("%q gave %v, %v", path, vectors, err)
		}
	}
}

func TestAnEmbeddingsEndpointAsksAgainAfterALostConnection(t *testing.T) {
	t.Parallel()
	var requests atomic.Int32
	service := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if requests.Add(1) == 1 {
			panic(http.ErrAbortHandler)
		}
		kit.ServeEmbeddings(w, r)
	}))
	defer service.Close()
	if vectors, err := embedder(remote.Endpoint{URL: service.URL}).Embed(t.Context(), []string{"echo"}); err != nil || !slices.Equal(vectors[0], kit.Meaning("echo")) {
		t.Errorf("got %v, %v", vectors, err)
	}
}

func TestAnEmbeddingsEndpointsFailureNamesTheBackendAndNoSecret(t *testing.T) {
	t.Parallel()
	service := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/s3cret/embeddings" {
			http.Error(w, `{"error":{"message":"k3y-1 is no key for `+r.URL.Path+`"}}`, http.StatusUnauthorized)
		}
	}))
	defer service.Close()
	for address, want := range map[string]string{
		service.URL + "/s3cret": "[secret] is no key for /[secret]/embeddings (HTTP 401)", service.URL: "check that m is an embedding model",
		"http://127.0.0.1:1/s3cret": "check that it runs", "http://[s3cret": "has no valid URL",
	} {
		_, err := embedder(remote.Endpoint{Name: "work", Noun: "backend", URL: address, Key: "k3y-1", Model: "m", Secrets: []string{"s3cret"}}).Embed(t.Context(), []string{"a"})
		kit.Fails(t, err, "the backend work", want)
		kit.Lacks(t, err.Error(), "s3cret", "k3y-1")
	}
}
