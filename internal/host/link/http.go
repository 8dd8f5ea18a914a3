package link

import (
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

	"perch/internal/httpx"
	"perch/internal/mcp/oauth"
	"perch/internal/mcp/wire"
	"perch/internal/plain"
)

// OverHTTP greets a server at a URL: as a modern one, then as one of the first
// era, and last by the old HTTP+SSE.
func OverHTTP(ctx context.Context, client *http.Client, address string, options Options) (*Session, error) {
	undecided := false // the probe has not shown whether the server is modern
	if !wire.IsLegacy(options.Revision) {
		s, err := discoverOverHTTP(ctx, client, address, options)
		if _, unsent := errors.AsType[*NotSentError](err); err == nil || unsent || options.Revision == wire.Modern || ctx.Err() != nil {
			return s, err
		}
		undecided = !isVerdict(err)
	}
	s, posts := newStreamable(client, address, options)
	err := s.initialize(ctx)
	if err == nil {
		posts.followStream(ctx)
		return s, nil
	}
	s.Close(err)
	// A modern server that was slower than the probe may refuse "initialize" in any way.
	saysModern := options.Revision == "" && wire.HasCode(err, wire.CodeUnsupportedRevision)
	if saysModern || undecided && isVerdict(err) {
		modern := options
		modern.Revision = wire.Modern
		if s, err := discoverOverHTTP(ctx, client, address, modern); err == nil || saysModern {
			return s, err
		}
	}
	oldServersSay := []int{http.StatusBadRequest, http.StatusNotFound, http.StatusMethodNotAllowed, http.StatusNotAcceptable, http.StatusUnsupportedMediaType}
	if refusal, ok := errors.AsType[*statusError](err); ok && slices.Contains(oldServersSay, refusal.status) {
		if old, oldErr := overOldSSE(ctx, client, address, options); !errors.Is(oldErr, errNotOldSSE) {
			return old, oldErr
		}
	}
	return nil, err
}

// isVerdict tells a server's refusal from silence, a broken connection and an outage.
func isVerdict(err error) bool {
	_, refused := errors.AsType[*wire.Error](err)
	return refused || lastingRefusal(err) != 0
}

// httpProbeTime is longer than [probeTime]: over HTTP, silence is more often a cold start than an older server.
const httpProbeTime = 10 * time.Second

func discoverOverHTTP(ctx context.Context, client *http.Client, address string, options Options) (*Session, error) {
	s, _ := newStreamable(client, address, options)
	probing := ctx
	if options.Revision == "" {
		var cancel context.CancelFunc
		probing, cancel = context.WithTimeout(ctx, httpProbeTime)
		defer cancel()
	}
	if err := s.discover(probing); err != nil {
		s.Close(err)
		return nil, err
	}
	s.followLists(ctx)
	return s, nil
}

// statusError reports an answer that is not one of MCP.
type statusError struct {
	status int
	body   string
}

func (e *statusError) Error() string {
	text := fmt.Sprintf("it answered %d %s", e.status, http.StatusText(e.status))
	if e.body != "" && !strings.HasPrefix(e.body, "<") {
		text += " (" + e.body + ")"
	}
	if e.status == http.StatusNotFound || e.status == http.StatusMethodNotAllowed || e.status < http.StatusBadRequest {
		text += "; check that its url is that of an MCP endpoint, which often ends in /mcp"
	}
	return text
}

// passing reports a server, or a proxy before it, that is busy or away for now.
func (e *statusError) passing() bool {
	return slices.Contains([]int{
		http.StatusRequestTimeout, http.StatusConflict, http.StatusTooManyRequests,
		http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout,
	}, e.status)
}

// refusalIn reads the body of an answer that is not a success.
func refusalIn(response *http.Response) error {
	body, _ := io.ReadAll(io.LimitReader(response.Body, 64<<10))
	refusal := &statusError{response.StatusCode, plain.Excerpt(string(body), 200)}
	if messages, _, _ := wire.Parse(body); len(messages) == 1 && messages[0].Error != nil {
		failure := messages[0].Error
		if messages[0].ID != nil || failure.Code == wire.CodeUnsupportedRevision || failure.Code == wire.CodeHeaderMismatch {
			return failure
		}
		refusal.body = plain.Excerpt(failure.Message, 200)
	}
	return refusal
}

// do sends a request. A server that cannot be reached, or that wants a login, ends the session.
func (s *Session) do(client *http.Client, request *http.Request) (*http.Response, error) {
	response, err := client.Do(request)
	if wrapper, ok := errors.AsType[*url.Error](err); ok {
		err = wrapper.Err // the URL may hold a key
	}
	login, needsLogin := errors.AsType[*oauth.NeedsLoginError](err)
	network, isNetwork := errors.AsType[*net.OpError](err)
	switch {
	case err == nil || request.Context().Err() != nil || needsLogin && login.StepUp:
		return response, err
	case isNetwork && (network.Op == "dial" || network.Op == "proxyconnect"):
		err = fmt.Errorf("it cannot be reached: %w", err)
	case !needsLogin:
		return nil, fmt.Errorf("its connection broke: %w", err)
	}
	s.end(err)
	return nil, &NotSentError{err}
}

// receiveEvent takes the messages in an event.
func (s *Session) receiveEvent(event httpx.Event, origin *call) {
	if event.Name == "" || event.Name == "message" {
		messages, _, _ := wire.Parse(event.Data)
		for _, message := range messages {
			s.receive(message, origin)
		}
	}
}
