package httpx

import (
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"perch/internal/mcp/wire"
)

func TestLinesSurviveWhatIsPastALimit(t *testing.T) {
	const limit = 1 << 20
	padded := func(size int, head, tail string) string {
		return head + strings.Repeat(".", size-len(head)-len(tail)) + tail
	}
	nested := func(levels int) string { return strings.Repeat("[", levels) + strings.Repeat("]", levels) }
	reader := newLineReader(strings.NewReader(strings.Join([]string{
		"\uFEFF first \r", "",
		padded(limit, "at the limit", ""),
		padded(limit+1, `{"id":7,"result":"`, `"}`),
		padded(3*limit, `{"result":{"id":1,"text":"`, `"},"jsonrpc":"2.0","id":"last"}`),
		nested(wire.MaxDepth), `{"id":9,"x":` + nested(wire.MaxDepth) + "}",
		`"` + strings.Repeat("[", 2000) + `"`,
		"no line end",
	}, "\n")))
	reader.maxSize = limit

	var got []string
	for {
		line, err := reader.next()
		if tooLarge, ok := errors.AsType[*limitError](err); ok {
			got = append(got, string(tooLarge.id()))
		} else if errors.Is(err, io.EOF) {
			break
		} else {
			got = append(got, string(line[:5]))
		}
	}
	if diff := cmp.Diff([]string{"first", "at th", "7", `"last"`, "[[[[[", "9", `"[[[[`, "no li"}, got); diff != "" {
		t.Error(diff)
	}
}

func TestAReplyWithoutEndFailsItsCallAtOnce(t *testing.T) {
	rest := strings.NewReader(`{"id":7,"result":"` + strings.Repeat(".", 3<<20))
	reader := newLineReader(rest)
	reader.maxSize = 1 << 20
	if _, err := reader.next(); rest.Len() == 0 || err.Error() != wire.ErrTooLarge.Error() {
		t.Errorf("got %v", err)
	}
}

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
