package dashboard

import (
	"encoding/json"
	"slices"
	"testing"

	"perch/internal/approval/form"
	"perch/internal/config"
	kit "perch/internal/testkit"
)

func TestATriedToolGetsWhatWasTyped(t *testing.T) {
	fields := form.Arguments(json.RawMessage(`{"required":["n"],"properties":{"n":{"type":"integer"},"on":{"type":"boolean"},"s":{"type":"string"},
		"list":{"type":"array","items":{"type":"string"}},"ref":{"$ref":"#/x"},"any":true}}`))
	arguments, err := argumentsFrom(fields, form.Values{"n": {"9007199254740993"}, "on": {""}, "s": {"1"}, "list": {`["a"]`}, "ref": {`{"k": 1}`}}, "")
	kit.Must(t, err)
	if string(arguments) != `{"list":["a"],"n":9007199254740993,"ref":{"k":1},"s":"1"}` {
		t.Errorf("got %s", arguments)
	}
	_, err = argumentsFrom(fields, form.Values{"n": {"1"}, "list": {"a, b"}}, "")
	kit.Fails(t, err, "`list` must be JSON")
	_, err = argumentsFrom(fields, nil, "")
	kit.Fails(t, err, "n is required")
	_, err = argumentsFrom(fields, nil, "[1]")
	kit.Fails(t, err, "not a JSON object")
}

func TestAToolIsTriedWithoutApprovalUnlessItIsDenied(t *testing.T) {
	s := newSite(t, notesServer(t))
	const add = "?server=notes&tool=add"
	kit.Contains(t, s.get("/settings/mcp/server?name=notes"), "Adds a &lt;b&gt;note&lt;/b&gt;.", "1 tool on offer")
	kit.Contains(t, s.get("/api/tools/try"+add), `name="value.text"`)
	kit.Contains(t, string(s.post("/api/tools/try"+add, "value.text", "a\r\nb").Output), "added a\nb")
	s.open("/activity").await("dashboard, tried by hand")

	kit.Contains(t, s.refused("/api/tools/policy"+add, "policy", "maybe"), "the policy")
	s.post("/api/tools/policy"+add, "policy", "deny")
	kit.Contains(t, s.refused("/api/tools/try"+add, "value.text", "x"), "config.yaml denies calls")
}

func TestTheSwitchesOfAServerReachItsEntry(t *testing.T) {
	s := newSite(t, notesServer(t))
	s.post("/api/servers/policy?server=notes", "policy", "ask")
	s.post("/api/tools/enable?server=notes&tool=add")
	s.post("/api/servers/enable?server=notes")
	server, err := s.Host.Server("notes")
	kit.Must(t, err)
	if entry := server.Entry(); entry.Approve != "ask" || entry.Enabled || !slices.Equal(entry.Exclude, []string{"add"}) {
		t.Errorf("the host has %+v", entry)
	}

	s.post("/api/servers/policy", "server", config.SessionName, "policy", "allow")
	kit.Contains(t, kit.Read(s.Home.Config()), "name: "+config.SessionName)
}
