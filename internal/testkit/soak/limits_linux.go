package soak

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	kit "perch/internal/testkit"
)

// LimitReport is what one input near or far past a limit cost the daemon, and what perch said to it.
type LimitReport struct {
	Input, Said string
	PeakMiB     float64
	Took        time.Duration
}

// trial is an input, given through or beside the one server whose config.yaml fields it has.
type trial struct {
	input, server, want string
	give                func(url, token string) (said string)
}

// Limits tries each limit just under and far over, in a new daemon. That must take the
// input or name the limit, and still answer afterwards.
func (r Rig) Limits() (reports []LimitReport) {
	peer := kit.Program(r.T, "perch/bench/peer")
	peerWith := func(variable string, value int) string {
		return fmt.Sprintf("command: %q, args: [stdio], env: {%s: %d}", peer, variable, value)
	}
	const ownTools = 2
	plain := peerWith("TOOLS", 0)
	for _, t := range []trial{
		{"A result of 63 MiB", peerWith("FLOOD_MIB", 63), `..."}]}}`, r.calling("peer__large", "{}")},
		{"A result of 1 GiB", peerWith("FLOOD_MIB", 1024), "limit of 64 MiB", r.calling("peer__large", "{}")},
		{"A call nested 1,000 deep", plain, "hello", r.calling("peer__echo", nested(1000))},
		{"A call nested 20,000,000 deep", plain, "1000 levels", r.calling("peer__echo", nested(20_000_000))},
		{"A request without end", plain, "limit of 64 MiB", r.postZeros},
		{"10,000 tools", peerWith("TOOLS", 10_000-ownTools), "10000 tools", r.listServers},
		{"200,000 tools", peerWith("TOOLS", 200_000), "limit of 10000 tools", r.listServers},
		{"A .env of 4 MiB", plain, "mcp__peer__echo", r.listingToolsBesideSecrets(4 << 20)},
		{"A .env of 8 GiB", plain, "4 MiB", r.listingToolsBesideSecrets(8 << 30)},
	} {
		r.run("down")
		kit.Write(r.T, r.Home.Config(), "mcp: {servers: [{name: peer, "+t.server+"}]}")
		access := gjson.Parse(r.run("gateway", "token", "--json"))
		began := time.Now()
		if said := t.give(access.Get("url").Str, access.Get("token").Str); !strings.Contains(said, t.want) {
			r.T.Errorf("%s: want %q in %.500s", t.input, t.want, said)
		}
		reports = append(reports, LimitReport{t.input, t.want, kit.PeakMiB(r.T, string(r.Home), "serve"), time.Since(began)})
		r.run("status")
	}
	return reports
}

// calling returns the end of a call's answer, once the next call on its connection has worked.
func (r Rig) calling(tool, arguments string) func(url, token string) string {
	return func(url, token string) string {
		client := kit.Dial(r.T, url, token)
		reply, err := client.Call(tool, arguments)
		said := fmt.Sprintf("%s %v", reply[max(0, len(reply)-400):], err)
		reply, err = client.Call("peer__echo", `{"text":"still there"}`)
		kit.Must(r.T, err)
		kit.Contains(r.T, string(reply), "still there")
		return said
	}
}

func (r Rig) listServers(string, string) (listed string) {
	kit.Eventually(r.T, "the server has started", func() bool {
		listed = r.run("servers", "list")
		return !strings.Contains(listed, "starting")
	})
	return listed
}

// nested is the arguments that make a call so many levels deep.
func nested(levels int) string {
	const around = 3 // the message, its params and the arguments
	return `{"text":"hello","a":` + strings.Repeat("[", levels-around) + strings.Repeat("]", levels-around) + "}"
}

func (r Rig) postZeros(url, token string) string {
	zeros, err := os.Open("/dev/zero")
	kit.Must(r.T, err)
	request, err := http.NewRequest(http.MethodPost, url, zeros)
	kit.Must(r.T, err)
	request.Header.Set("Authorization", "Bearer "+token)
	response, err := http.DefaultClient.Do(request)
	kit.Must(r.T, err)
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body)
	return string(body)
}

func (r Rig) listingToolsBesideSecrets(size int64) func(string, string) string {
	return func(string, string) string {
		const line = "# this line is 32 bytes long ..\n"
		kit.Write(r.T, r.Home.Secrets(), strings.Repeat(line, 4<<20/len(line)))
		kit.Must(r.T, os.Truncate(r.Home.Secrets(), size)) // the rest is a hole, which takes no disk
		defer os.Remove(r.Home.Secrets())
		printed, _ := r.try("tools", "list", "--json")
		return printed
	}
}
