package config_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/tidwall/gjson"

	"perch/internal/config"
	kit "perch/internal/testkit"
)

func oneServer(fields string) string {
	return "mcp: {servers: [{name: s, command: x, " + fields + "}]}"
}

// The YAML library by itself reads each of these differently, or refuses it.
func TestValuesAreReadAsPeopleMeanThem(t *testing.T) {
	const base = "base: &base {cwd: /a, timeout: 7, args: [a], env: {A: a}}\n"
	for _, tc := range []struct{ text, path, want string }{
		{"dashboard: {port: 010}", "Dashboard.Port", `10`},
		{"dashboard: {port: 9000.0}", "Dashboard.Port", `9000`},
		{"dashboard: {port: ~, host: }", "Dashboard", `{"Port":8787,"Host":"127.0.0.1","Names":null}`},
		{"dashboard: {names: proxy}", "Dashboard.Names", `["proxy"]`},
		{"local: {reasoning: Off}", "Local.Reasoning", `"off"`},
		{"local: {idle_timeout: 0}", "Local.IdleTimeout", `0`},
		{"local: {Idle-Timeout: 1H 30m}", "Local.IdleTimeout", `5400000000000`},
		{"llm: {backends: {cli: [a, 1]}}", "LLM.Backends.cli.Command", `["a","1"]`},
		{oneServer("cwd: ~"), "MCP.Servers.0.Cwd", `"~"`},
		{oneServer("enabled: 0"), "MCP.Servers.0.Enabled", `false`},
		{oneServer("args: [~, null, !!binary aGk=]"), "MCP.Servers.0.Args", `["~","","aGk="]`},
		{oneServer("env: {' A ': , 1: 2}"), "MCP.Servers.0.Env", `{"1":"2","A":""}`},
		{base + oneServer("<<: *base, CWD: , timeout: ~, args: [], env: {B: b}"), "MCP.Servers.0.[Cwd,Timeout,Args,Env]", `["/a",7000000000,null,{"B":"b"}]`},
		{"<<: {dashboard: {port: 1}}\ndashboard: {host: '::1'}", "Dashboard.[Port,Host]", `[1,"::1"]`},
	} {
		cfg, err := load(t, tc.text)
		kit.Must(t, err)
		if got := gjson.Get(kit.JSON(cfg), tc.path).Raw; got != tc.want || len(cfg.Warnings) > 0 {
			t.Errorf("%s: got %s with the warnings %q, want %s", tc.text, got, cfg.Warnings, tc.want)
		}
	}
}

func TestTheFirstFaultIsReportedWithoutItsValue(t *testing.T) {
	for text, want := range map[string]string{
		"dashboard: {port: 1.5}":                        "line 1: port must be a whole number, in digits alone",
		"dashboard: {port: 0x10}":                       "line 1: port must be a whole number, in digits alone",
		"local: {idle_timeout: -5m}":                    "line 1: idle_timeout must be a duration, such as 90s, 5m or 1h",
		"llm: {aliases: {a: [hush]}}":                   "line 1: a must be a single value; put it in quotes if it holds brackets or a colon",
		"bad: &bad hush\ndashboard: {port: *bad}":       "line 1: port must be a whole number, in digits alone",
		"local:\n  context: 5\ndashboard: {port: hush}": "line 2: local.context is 5 tokens; use at least 512, or remove it",
	} {
		if _, err := load(t, text); err == nil || !strings.HasSuffix(err.Error(), want) {
			t.Errorf("%s: got %v", text, err)
		}
	}
}

func TestAFileCannotSetWhatOnlyPerchSets(t *testing.T) {
	cfg, err := load(t, "warnings: [a]\n"+oneServer("socket: a, caution: a, problem: a"))
	kit.Must(t, err)
	if s := cfg.MCP.Servers[0]; s.Socket+s.Caution+s.Problem != "" || strings.Count(strings.Join(cfg.Warnings, ""), "is unknown") != 4 {
		t.Errorf("got %+v with the warnings %q", s, cfg.Warnings)
	}
}

func TestABrokenLoopKeepsItsNameOrIsNamedByItsPosition(t *testing.T) {
	cfg, err := load(t, "loops:\n  -\n  - {every: soon, name: late}\n  - {prompt: p}\n  - null\n  - {name: good, every: 1, prompt: p}\n")
	kit.Must(t, err)
	var got []string
	for _, loop := range cfg.Loops {
		_, problem, _ := strings.Cut(loop.Problem, "config.yaml, ")
		got = append(got, loop.Name+" "+problem)
	}
	want := []string{
		"late line 3: every must be a duration, such as 90s, 5m or 1h",
		`loop-3 line 4: the loop has no name; add "name:"`,
		`loop-4 line 5: the loop has no name; add "name:"`,
		"good ",
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestAVeryLongMappingLoadsWhole(t *testing.T) {
	const variables = 50_000
	var env strings.Builder
	for i := range variables {
		fmt.Fprintf(&env, "V%d: x,\n", i)
	}
	cfg, err := load(t, oneServer("env: {"+env.String()+"}"))
	kit.Must(t, err)
	if got := len(cfg.MCP.Servers[0].Env); got != variables {
		t.Errorf("got %d variables", got)
	}
}

func TestAnEditKeepsACommentFromAnOlderWindowsEditor(t *testing.T) {
	h := homeWith(t, "# Gr\xf6\xdfe\r\nversion: 1\r\n")
	kit.Must(t, config.Edit(h, add(stdio("s", "x"))))
	kit.Contains(t, kit.Read(h.Config()), "# Größe\r\n")
}
