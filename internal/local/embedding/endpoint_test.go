package embedding

import (
	"net/http"
	"net/http/httptest"
	"slices"
	"sync/atomic"
	"testing"

	kit "perch/internal/testkit"
)

func TestAnEndpointTakesAnyFormOfItsURLAndSitsOutARateLimit(t *testing.T) {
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
		vectors, err := Endpoint{URL: service.URL + path, Key: "k"}.Embed(t.Context(), []string{"echo", "rain"})
		if err != nil || !slices.Equal(vectors[0], kit.Meaning("echo")) || !slices.Equal(vectors[1], kit.Meaning("rain")) {
			t.Errorf("%q gave %v, %v", path, vectors, err)
		}
	}
}

func TestAnEndpointAsksAgainAfterALostConnection(t *testing.T) {
	t.Parallel()
	var requests atomic.Int32
	service := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if requests.Add(1) == 1 {
			panic(http.ErrAbortHandler)
		}
		kit.ServeEmbeddings(w, r)
	}))
	defer service.Close()
	if vectors, err := (Endpoint{URL: service.URL}).Embed(t.Context(), []string{"echo"}); err != nil || !slices.Equal(vectors[0], kit.Meaning("echo")) {
		t.Errorf("got %v, %v", vectors, err)
	}
}

func TestAnEndpointsFailureNamesTheBackendAndNoSecret(t *testing.T) {
	t.Parallel()
	service := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/s3cret/embeddings" {
			http.Error(w, `{"error":{"message":"k3y is no key for `+r.URL.Path+`"}}`, http.StatusUnauthorized)
		}
	}))
	defer service.Close()
	for address, want := range map[string]string{
		service.URL + "/s3cret": "401 Unauthorized (… is no key for /…/embeddings)", service.URL: "check that m is an embedding model",
		"http://127.0.0.1:1/s3cret": "cannot be reached", "http://[s3cret": "is not a URL",
	} {
		_, err := Endpoint{Name: "work", URL: address, Key: "k3y", Model: "m", Secrets: []string{"s3cret"}}.Embed(t.Context(), []string{"a"})
		kit.Fails(t, err, "the backend work", want)
		kit.Lacks(t, err.Error(), "s3cret", "k3y")
	}
}
