package host

import (
	"bytes"
	"encoding/json"
	"io"
	"net/url"
	"strings"
	"sync"

	"perch/internal/rpc"
)

// shortestSecret spares values such as "1" or "true", whose removal would garble a log.
const shortestSecret = 6

// redaction returns what cuts a server's secrets and tokens from text.
func (h *Host) redaction(l launch) func(text string) string {
	return func(text string) string {
		if l.url != "" && l.socket == "" {
			text = h.logins.Redact(l.login, text)
		}
		return cutSecrets(text, l.secrets)
	}
}

// Conceal cuts the servers' keys and tokens from a result that is to reach a brain and the history.
// Other values of variables stay: a model needs the path or the name that a result mentions.
func (h *Host) Conceal(result Result) Result {
	for _, s := range h.All() {
		l := s.currentLaunch()
		l.secrets = l.credentials
		redact := h.redaction(l)
		result.Text = redact(result.Text)
		if result.Structured != nil {
			result.Structured = redactJSON(result.Structured, redact)
		}
	}
	return result
}

func cutSecrets(text string, secrets []string) string {
	for _, secret := range secrets {
		for part := range strings.SplitSeq(secret, "\n") {
			if len(part) >= shortestSecret {
				inJSON := strings.Trim(string(rpc.Encode(part)), `"`)
				for _, form := range []string{part, url.QueryEscape(part), inJSON} {
					text = strings.ReplaceAll(text, form, "[secret]")
				}
			}
		}
	}
	return text
}

// redactJSON drops data that its redaction would spoil.
func redactJSON(data json.RawMessage, redact func(string) string) json.RawMessage {
	if redacted := json.RawMessage(redact(string(data))); json.Valid(redacted) {
		return redacted
	}
	return nil
}

// redactor passes on whole lines without their secrets.
type redactor struct {
	next   io.Writer
	redact func(string) string

	mu      sync.Mutex
	pending []byte
}

// longestLine is how much is held back while waiting for a line's end.
const longestLine = 64 << 10

func (r *redactor) Write(p []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.pending = append(r.pending, p...)
	if len(r.pending) > longestLine {
		r.flush(len(r.pending))
	}
	r.flush(bytes.LastIndexByte(r.pending, '\n') + 1)
	return len(p), nil
}

// finish passes on a last line that has no end.
func (r *redactor) finish() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.pending) > 0 {
		r.pending = append(r.pending, '\n')
		r.flush(len(r.pending))
	}
}

func (r *redactor) flush(n int) {
	if n > 0 {
		_, _ = io.WriteString(r.next, r.redact(string(r.pending[:n])))
		r.pending = bytes.Clone(r.pending[n:])
	}
}
