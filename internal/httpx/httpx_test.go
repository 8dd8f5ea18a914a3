package httpx

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"testing"
)

func TestGuards(t *testing.T) {
	for _, tc := range []struct {
		method, host, origin, site string
		allowed                    bool
	}{
		{"POST", "localhost:8787", "", "", true},
		{"POST", "127.0.0.1:9999", "http://127.0.0.1:9999", "same-origin", true},
		{"GET", "[::1]:8787", "", "", true},
		{"GET", "rebound.example:8787", "", "", false},
		{"GET", "localhost.example", "", "", false},
		{"GET", "localhost:8787", "https://page.example", "", false},
		{"POST", "localhost:8787", "http://localhost:3000", "", false},
		{"POST", "localhost:8787", "null", "", false},
		{"POST", "localhost:8787", "", "cross-site", false},
	} {
		r := httptest.NewRequest(tc.method, "/", nil)
		r.Host, r.Header = tc.host, http.Header{"Origin": {tc.origin}, "Sec-Fetch-Site": {tc.site}}
		if err := errors.Join(CheckHost(r), CheckOrigin(r)); (err == nil) != tc.allowed {
			t.Errorf("%+v: got %v", tc, err)
		}
	}
}

func TestATakenPortIsPassedOver(t *testing.T) {
	taken, err := Listen(Loopback, 0)
	if err != nil {
		t.Fatal(err)
	}
	defer taken.Close()
	if _, err := Listen(Loopback, Port(taken)); err == nil || !strings.Contains(err.Error(), "taken by another program") {
		t.Errorf("got %v", err)
	}
	next, err := ListenFrom(Loopback, Port(taken))
	if err != nil {
		t.Fatal(err)
	}
	defer next.Close()
	if Port(next) <= Port(taken) {
		t.Errorf("got port %d after %d", Port(next), Port(taken))
	}
}

func TestHeadersStayWithTheirOrigin(t *testing.T) {
	var seen []string
	serve := func(next http.Handler) *url.URL {
		s := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			seen = append(seen, r.Header.Get("X-Key"))
			next.ServeHTTP(w, r)
		}))
		t.Cleanup(s.Close)
		address, _ := url.Parse(s.URL)
		return address
	}
	own := serve(http.RedirectHandler(serve(http.NotFoundHandler()).String(), http.StatusFound))
	client := http.Client{Transport: OriginHeaders{own, map[string]string{"X-Key": "secret"}, http.DefaultTransport}}
	response, err := client.Get(own.String())
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	if !slices.Equal(seen, []string{"secret", ""}) {
		t.Errorf("the origin and the other server got %q", seen)
	}
}
