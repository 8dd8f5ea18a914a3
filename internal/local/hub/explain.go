package hub

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"

	"perch/internal/local/download"
)

// RefusedError is the hub's final refusal of a repository: 401, 403 or 404. It is
// never a rate limit or a network fault.
type RefusedError struct {
	// Why says what happened, and Advice what the user can do.
	Why, Advice string
}

func (e *RefusedError) Error() string { return e.Why + "; " + e.Advice }

// explain adds to the failure of a request for repo what the user can do about it.
func (c *Client) explain(repo string, err error) error {
	if _, ok := errors.AsType[*download.UnreachableError](err); ok {
		return fmt.Errorf("%w; check the network, HTTPS_PROXY or HF_ENDPOINT and run the command again, which keeps what is downloaded", err)
	}
	status, ok := errors.AsType[*download.StatusError](err)
	if !ok {
		return err
	}
	fromStore := status.Redirected && status.Host != c.endpoint.Host
	final := status.Code == http.StatusUnauthorized || status.Code == http.StatusForbidden || status.Code == http.StatusNotFound
	switch {
	case status.Header.Get("X-Error-Code") == "EgressLimitReached":
		return fmt.Errorf("%w; the account has used up its allowance of downloads, so raise that, or set HF_ENDPOINT to a mirror", err)
	case status.Code == http.StatusTooManyRequests:
		return fmt.Errorf("%w; wait a few minutes, or set HF_TOKEN for a higher limit, and run the command again", err)
	case fromStore || !final:
		return fmt.Errorf("%w; run the command again later, which keeps what is downloaded", err)
	default:
		return &RefusedError{Why: fmt.Sprintf("the hub refuses %s: %v", repo, status), Advice: c.advice(repo, status)}
	}
}

// advice says what to do about a refusal.
func (c *Client) advice(repo string, status *download.StatusError) string {
	page := (&url.URL{Scheme: c.endpoint.Scheme, Host: c.endpoint.Host, Path: c.endpoint.Path + "/" + repo}).String()
	switch {
	case status.Detail == "Access to this resource is disabled.":
		return "choose another model (see `perch models`)"
	case status.Detail == "Invalid credentials in Authorization header":
		return "your token is wrong or has expired: set HF_TOKEN to a new one, or renew the saved one with `hf auth login`"
	case status.Header.Get("X-Error-Code") == "GatedRepo" && !c.hasToken:
		return "it is gated: accept its licence at " + page + ", and set HF_TOKEN to a token of that account"
	case status.Code == http.StatusUnauthorized && c.hasToken:
		return "check the name at " + page + ", and that your HF_TOKEN is valid"
	case status.Code == http.StatusUnauthorized:
		return "check the name at " + page + "; if it is private or gated, set HF_TOKEN"
	case status.Code == http.StatusForbidden && c.hasToken:
		return "your token has no access to it: accept its licence at " + page + ", and let a fine-grained token read gated repositories"
	case status.Code == http.StatusForbidden:
		return "choose another model (see `perch models`), or set HF_ENDPOINT to a hub that serves it"
	default:
		return "check the name at " + page + ", or see `perch models`"
	}
}
