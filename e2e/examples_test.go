package e2e

import (
	"fmt"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"sync/atomic"
	"testing"

	kit "perch/internal/testkit"
)

func TestEntriesWorkAsPeopleWriteThem(t *testing.T) {
	t.Parallel()
	u, provider := newUser(t), kit.NewProvider(t)
	kit.Script(t, u.path("bin"), "npx", fmt.Sprintf(`exec %q mcp "$@" "$API_KEY"`, standIn(t)))
	kit.Write(t, u.home.Secrets(), "MY_API_KEY=from-dotenv\n")
	u.configure(fmt.Sprintf(`  mcp:
    servers:
      - name: filesystem
        command: npx
        args: ["-y", "@modelcontextprotocol/server-filesystem", "/path/to/expose"]
        enabled: true
      - name: my-remote
        url: %s
        scope: "openid email offline_access"   # optional
        enabled: true
      - name: my-stdio
        command: ~/bin/npx
        args: ["--root", "~/notes"]
        cwd: ~/bin
        env: { API_KEY: "${env:MY_API_KEY}" }   # resolved at its start
`, provider.URL))
	r := u.run("tools", "call", "mcp__filesystem__args")
	if kit.Contains(t, r.out, "[-y @modelcontextprotocol/server-filesystem /path/to/expose ]"); r.err != "" {
		t.Errorf("warnings: %s", r.err)
	}
	kit.Contains(t, u.run("tools", "call", "mcp__my-stdio__args").out, u.path("bin")+" [--root "+u.path("notes")+" from-dotenv]")
	u.signIn("my-remote", u.agree)
	kit.Contains(t, u.run("tools", "call", "mcp__my-remote__whoami").out, "signed in with openid email")
	kit.Contains(t, kit.Read(u.loginFile("my-remote")), `"version": 1`, "refresh_token")
}

func TestReferencesInHeaders(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	behind, err := url.Parse(kit.NewProvider(t).URL)
	kit.Must(t, err)
	var seen atomic.Value
	recorder := httptest.NewServer(&httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) {
		seen.Store(r.In.Header.Get("A") + "|" + r.In.Header.Get("B") + "|" + r.In.Header.Get("C"))
		r.Out.URL = behind
	}})
	t.Cleanup(recorder.Close)
	kit.Write(t, u.home.Secrets(), "export DEMO=\"a b\" # note\r\n")
	u.configure(fmt.Sprintf(`mcp: {servers: [
  {name: set, url: %q, headers: {A: "${DEMO}", B: "${env:DEMO}", C: "${UNSET:-x}"}},
  {name: unset, url: %[1]q, headers: {A: "${UNSET}"}}]}`, recorder.URL))
	kit.Eventually(t, "the first has connected", func() bool { return u.json("servers", "list").Get("0.state").Str == "needs login" })
	kit.Contains(t, u.json("servers", "list").Get("1.error").Str, "UNSET is not set", ".env")
	if seen.Load() != "a b|a b|x" {
		t.Errorf("the server got %q", seen.Load())
	}
}
