package host

import (
	"bytes"
	"io"
	"net/url"
	"strings"
	"sync"

	"perch/internal/rpc"
)

// shortestSecret spares values such as "1" or "true", whose removal would garble a log.
const shortestSecret = 6

// redact cuts a server's secrets and tokens from text.
func (h *Host) redact(l launch, text string) string {
	if l.url != "" && l.socket == "" {
		text = h.logins.Redact(l.login, text)
	}
	return l.redact(text)
}

// Conceal cuts the servers' keys and tokens from a result that is to reach a brain and the history.
// Other values of variables stay: a model needs the path or the name that a result mentions.
func (h *Host) Conceal(result Result) Result {
	for _, s := range h.All() {
		l := s.currentLaunch()
		l.secrets = l.credentials
		redact := func(text string) string { return h.redact(l, text) }
		if result.Text = redact(result.Text); result.Structured != nil {
			result.Structured = redactJSON(result.Structured, redact)
		}
	}
	return result
}

func (l launch) redact(text string) string {
	for _, secret := range l.secrets {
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
