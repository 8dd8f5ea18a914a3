// Package hub gets a model's files from the Hugging Face hub, or from a mirror of it.
//
// A [Client] lists a repository, and [Choose] picks the [Selection] of files that make
// one model. The client then reads the header of such a [File], or downloads it.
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
	"perch/internal/httpx"
	"perch/internal/local/download"
)

// Client talks to one hub.
type Client struct {
	// Retry paces the requests for listings. Its Notify is also told of a download's waits.
	Retry download.Retry

	endpoint *url.URL
	// http sends the user's token to the hub, and to no other host.
	http http.Client
	// timeout is how long the hub may take to begin an answer, and then to finish a short one.
	timeout time.Duration
	// firstByte is HF_HUB_DOWNLOAD_TIMEOUT, if set. A mirror may fetch a whole file before it answers.
	firstByte time.Duration
	hasToken  bool
	offline   bool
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
	headers := map[string]string{}
	if token != "" {
		headers["Authorization"] = "Bearer " + token
	}
	firstByte := seconds("HF_HUB_DOWNLOAD_TIMEOUT")
	timeout := max(firstByte, seconds("HF_HUB_ETAG_TIMEOUT"), 30*time.Second)
	return &Client{
		firstByte: firstByte,
		http:      http.Client{Transport: httpx.OriginHeaders{Origin: endpoint, Headers: headers, Next: download.NewTransport(timeout)}},
		Retry:     download.Retry{Attempts: 3},
		endpoint:  endpoint,
		timeout:   timeout,
		hasToken:  token != "",
		offline:   isOn("HF_HUB_OFFLINE"),
	}, nil
}

// ErrOffline reports a request that HF_HUB_OFFLINE forbids.
var ErrOffline = errors.New("HF_HUB_OFFLINE is set, and the model is not on this machine; unset it, or name a local GGUF file with --model")

// fileURL is where a file of a repository is fetched from.
func (c *Client) fileURL(repo, path string) string {
	address := *c.endpoint
	address.Path += "/" + repo + "/resolve/main/" + path
	return address.String()
}

// request makes a request for a short answer, and reads at most limit bytes of that.
func (c *Client) request(ctx context.Context, client http.Client, method, address string, header http.Header, limit int64) (download.Reply, error) {
	if c.offline {
		return download.Reply{}, ErrOffline
	}
	client.Timeout = 2 * c.timeout
	return c.Retry.Read(ctx, &client, method, address, header, limit)
}
