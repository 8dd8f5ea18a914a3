// Package hub finds a model's files on the Hugging Face hub, or on a mirror of it.
package hub

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"perch/internal/home"
	"perch/internal/local/download"
)

// Client talks to one hub.
type Client struct {
	// HTTP sends the user's token to the hub, and to no other host.
	HTTP *http.Client
	// Retry paces the requests for listings.
	Retry download.Retry
	// FirstByte is HF_HUB_DOWNLOAD_TIMEOUT, if set: a mirror may fetch a whole file before it answers.
	FirstByte time.Duration

	endpoint *url.URL
	// patience is how long the hub may take to begin an answer, and then to finish a short one.
	patience time.Duration
	hasToken bool
	offline  bool
}

// FromEnvironment returns a client set up by the hub's usual variables. lookup
// finds a variable, and returns "" for one that is not set.
func FromEnvironment(lookup func(name string) string) (*Client, error) {
	endpoint, err := url.Parse(strings.TrimRight(strings.TrimSpace(cmp.Or(lookup("HF_ENDPOINT"), "https://huggingface.co")), "/"))
	if err != nil || endpoint.Host == "" || endpoint.Scheme != "http" && endpoint.Scheme != "https" {
		return nil, errors.New("HF_ENDPOINT is not a URL; write it as https://host, or unset it")
	}
	isOn := func(name string) bool {
		return slices.Contains([]string{"1", "true", "yes", "on"}, strings.ToLower(lookup(name)))
	}
	seconds := func(name string) time.Duration {
		duration, _ := time.ParseDuration(lookup(name) + "s")
		return duration
	}
	token := cmp.Or(lookup("HF_TOKEN"), lookup("HUGGING_FACE_HUB_TOKEN"))
	if token == "" && !isOn("HF_HUB_DISABLE_IMPLICIT_TOKEN") {
		saved, _ := os.ReadFile(home.Expand(cmp.Or(os.Getenv("HF_TOKEN_PATH"), filepath.Join(hubHome(), "token"))))
		token = string(saved)
	}
	token = strings.TrimSpace(token)
	firstByte := seconds("HF_HUB_DOWNLOAD_TIMEOUT")
	patience := max(firstByte, seconds("HF_HUB_ETAG_TIMEOUT"), 30*time.Second)
	return &Client{
		FirstByte: firstByte,
		HTTP:      &http.Client{Transport: &authorizer{next: download.NewTransport(patience), hub: endpoint, token: token}},
		Retry:     download.Retry{Attempts: 3},
		endpoint:  endpoint,
		patience:  patience,
		hasToken:  token != "",
		offline:   isOn("HF_HUB_OFFLINE"),
	}, nil
}

// authorizer adds the token below the level of redirects, so that it cannot follow one.
type authorizer struct {
	next  http.RoundTripper
	hub   *url.URL
	token string
}

func (a *authorizer) RoundTrip(request *http.Request) (*http.Response, error) {
	if a.token != "" && request.URL.Scheme == a.hub.Scheme && request.URL.Host == a.hub.Host {
		request = request.Clone(request.Context())
		request.Header.Set("Authorization", "Bearer "+a.token)
	}
	return a.next.RoundTrip(request)
}

// Offline reports whether HF_HUB_OFFLINE forbids all requests.
func (c *Client) Offline() bool { return c.offline }

// ErrOffline reports a request that HF_HUB_OFFLINE forbids.
var ErrOffline = errors.New("HF_HUB_OFFLINE is set, and the model is not on this machine; unset it, or name a local GGUF file with --model")

// URL is where a file of a repository is fetched from.
func (c *Client) URL(repo, path string) string {
	address := *c.endpoint
	address.Path += "/" + repo + "/resolve/main/" + path
	return address.String()
}

// send makes a request, and has read read the response. Both are tried again after a passing fault.
func (c *Client) send(ctx context.Context, client http.Client, method, address string, header http.Header, read func(*http.Response) error) error {
	if c.offline {
		return ErrOffline
	}
	client.Timeout = 2 * c.patience
	return c.Retry.Do(ctx, func() (bool, error) {
		response, err := download.Send(ctx, &client, method, address, header)
		if err != nil {
			return false, err
		}
		defer response.Body.Close()
		if err := read(response); err != nil {
			return false, &download.UnreachableError{Host: response.Request.URL.Host, Cause: err}
		}
		return false, nil
	})
}
