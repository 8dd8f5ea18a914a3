package host

import (
	"slices"

	"perch/internal/secret"
)

// secretsOf lists what must stay out of a server's logs and errors: its variables' values, and its tokens as they are now.
func (h *Host) secretsOf(l launch) secret.Redactor { return l.secrets.With(h.tokensOf(l)...) }

func (h *Host) tokensOf(l launch) []string {
	if l.url == "" || l.socket != "" {
		return nil
	}
	return h.logins.Tokens(l.login)
}

// Credentials lists the keys and tokens of all servers, which must reach neither a model nor the history.
// It leaves out other values of variables: a model needs the path or the name that a result mentions.
func (h *Host) Credentials() (credentials secret.Redactor) {
	for _, s := range h.All() {
		l := s.currentLaunch()
		credentials = slices.Concat(credentials, l.credentials, h.tokensOf(l))
	}
	return credentials
}
