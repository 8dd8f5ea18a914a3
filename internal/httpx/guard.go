package httpx

import (
	"crypto/subtle"
	"errors"
	"net"
	"net/http"
	"net/url"
	"strings"
)

// IsLoopback reports whether a host name or address, without a port, is this machine's own.
func IsLoopback(host string) bool {
	return strings.EqualFold(host, "localhost") || net.ParseIP(host).IsLoopback()
}

// CheckHost refuses a request addressed to a name that is not loopback, which
// is how a web page reaches a local port by DNS rebinding. Any port is fine, so
// that a tunnel works.
func CheckHost(r *http.Request) error {
	if !IsLoopback((&url.URL{Host: r.Host}).Hostname()) {
		return errors.New("refused: the Host header is not this machine's; use localhost or 127.0.0.1")
	}
	return nil
}

// CheckOrigin refuses a request made by a page of another origin. Unlike
// [http.CrossOriginProtection] alone, it looks at reads too.
func CheckOrigin(r *http.Request) error {
	foreign := new(http.CrossOriginProtection).Check(r) != nil
	if origin := r.Header.Get("Origin"); origin != "" {
		parsed, err := url.Parse(origin)
		foreign = foreign || err != nil || !strings.EqualFold(parsed.Host, r.Host)
	}
	if foreign {
		return errors.New("refused: the request comes from a page of another origin")
	}
	return nil
}

// HasKey reports whether a request carries key, as a Bearer token or in X-Api-Key.
func HasKey(r *http.Request, key string) bool {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	matches := func(given string) bool { return subtle.ConstantTimeCompare([]byte(given), []byte(key)) == 1 }
	return strings.EqualFold(scheme, "Bearer") && matches(token) || matches(r.Header.Get("X-Api-Key"))
}
