package host_test

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/tidwall/gjson"

	"perch/internal/host"
	"perch/internal/httpx"
	"perch/internal/mcp/wire"
	kit "perch/internal/testkit"
)

// messageIn reads the message of a request that the test answers itself.
func messageIn(r *http.Request) gjson.Result {
	body, _ := io.ReadAll(r.Body)
	return gjson.ParseBytes(body)
}

func responseTo(request gjson.Result, outcome string) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":%s,%s}`, request.Get("id").Raw, outcome)
}

func saying(text string) string {
	return fmt.Sprintf(`"result":{"content":[{"type":"text","text":%q}]}`, text)
}

func TestACallsStreamIsResumedUntilItsAnswerHasCome(t *testing.T) {
	t.Parallel()
	for name, tc := range map[string]struct {
		first string
		// setbacks are the statuses of the resumptions that bring nothing.
		setbacks []int
	}{
		"cut within an event": {first: "id: a\ndata:\n\nid: b\ndata: {\"jsonrpc\":"},
		"polled":              {"id: a\nretry: 1\ndata:\n\n", []int{200, 200, 200, 200, 200}},
		"a proxy's outage":    {"id: a\ndata:\n\n", []int{502, 503}},
	} {
		t.Run(name, func(t *testing.T) {
			var answer atomic.Value
			var resumptions atomic.Int32
			r := newRemote(t, "stateful", func(w http.ResponseWriter, r *http.Request, method string) bool {
				if method != wire.CallTool && r.Header.Get("Last-Event-ID") != "a" {
					return false
				}
				httpx.MarkEventStream(w.Header())
				if method == wire.CallTool {
					answer.Store(responseTo(messageIn(r), saying("at last")))
					_, _ = io.WriteString(w, tc.first)
				} else if earlier := int(resumptions.Add(1)) - 1; earlier < len(tc.setbacks) {
					w.WriteHeader(tc.setbacks[earlier])
				} else {
					_, _ = fmt.Fprintf(w, "id: b\ndata: %s\n\n", answer.Load())
				}
				return true
			})
			kit.Contains(t, start(t, r.entry()).call("r__echo", ""), "at last")
		})
	}
}

func TestASessionsStreamIsOpenedThoughTheFirstTryFails(t *testing.T) {
	t.Parallel()
	var tries atomic.Int32
	r := newRemote(t, "stateful", func(w http.ResponseWriter, r *http.Request, _ string) bool {
		if r.Method != http.MethodGet {
			return false
		}
		if tries.Add(1) == 1 {
			w.WriteHeader(http.StatusServiceUnavailable)
			return true
		}
		httpx.MarkEventStream(w.Header())
		_, _ = io.WriteString(w, `data: {"jsonrpc":"2.0","method":"notifications/message","params":{"level":"info","data":"heard"}}`+"\n\n")
		return true
	})
	f := start(t, r.entry())
	kit.Eventually(t, "the server is heard", func() bool { return strings.Contains(kit.Read(host.LogPath(f.home, "r")), "heard") })
}
