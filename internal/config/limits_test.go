package config_test

import (
	"strings"
	"testing"

	"perch/internal/config"
	kit "perch/internal/testkit"
)

const limit = 4 << 20

// padded is text with a comment that makes it size bytes long.
func padded(text string, size int) string {
	return "#" + strings.Repeat("x", size-len(text)-2) + "\n" + text
}

func TestFilesAtTheLimitLoadAndDoNotGrowPastIt(t *testing.T) {
	h := homeWith(t, padded("mcp: {servers: [{name: last, command: x}]}\n", limit))
	kit.Write(t, h.Secrets(), padded("LAST=here\n", limit))
	cfg, err := config.Load(h)
	kit.Must(t, err)
	if got := cfg.MCP.Servers[0].Name + " " + cfg.Secrets.Resolve("${LAST}"); got != "last here" {
		t.Errorf("got %q", got)
	}
	kit.Fails(t, config.Edit(h, add(stdio("more", "x"))), "config.yaml would grow past the limit of 4 MiB")
	kit.Fails(t, config.SetSecret(h, "MORE", "x"), ".env would grow past the limit of 4 MiB")
	kit.Must(t, config.Edit(h, func(e *config.Editor) error { return e.RemoveServer("last") }))

	kit.Write(t, h.Secrets(), padded("", 10*limit))
	_, err = config.Load(h)
	kit.Fails(t, err, ".env is past the limit of 4 MiB")
}

func TestAliasesCountAsTheyExpand(t *testing.T) {
	withAliases := func(n int) string {
		return "a: &a " + strings.Repeat("x", limit/100) + "\nmcp: {servers: [{name: s, command: x, args: [" + strings.Repeat("*a,", n) + "]}]}"
	}
	cfg, err := load(t, withAliases(98))
	kit.Must(t, err)
	if len(cfg.MCP.Servers[0].Args) != 98 {
		t.Errorf("got %d arguments", len(cfg.MCP.Servers[0].Args))
	}
	_, err = load(t, withAliases(100))
	kit.Fails(t, err, "4 MiB with its aliases expanded")
}

func TestWarningsAreFewAndPointTheWay(t *testing.T) {
	h := homeWith(t, `{"mcpServers": {"a": {"command": "x"}}}`)
	kit.Write(t, h.Secrets(), "api_key=1\n"+strings.Repeat("not a variable\n", 999))
	cfg, err := config.Load(h)
	kit.Must(t, err)
	kit.Contains(t, strings.Join(cfg.Warnings, "\n"), "perch servers import", "950 more warnings")
	if len(cfg.Warnings) != 51 {
		t.Errorf("got %d warnings", len(cfg.Warnings))
	}
	_, _, err = cfg.Secrets.Expand("${API_KEY}")
	kit.Fails(t, err, "API_KEY is not set", "has api_key")
}

func TestPastedSpacesLeaveAHeaderAndAURL(t *testing.T) {
	cfg, err := load(t, "mcp: {servers: [{name: s, url: 'https://example.com/mcp\u00a0', headers: {Authorization: ' Bearer\u00a0${KEY}'}}]}")
	kit.Must(t, err)
	if cfg.MCP.Servers[0].URL+cfg.MCP.Servers[0].Headers["Authorization"] != "https://example.com/mcpBearer ${KEY}" {
		t.Errorf("got %+v", cfg.MCP.Servers[0])
	}
}
