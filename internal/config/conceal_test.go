package config_test

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"perch/internal/config"
	kit "perch/internal/testkit"
)

func TestSecretsMoveToDotenvAndResolveAsBefore(t *testing.T) {
	local := stdio("git hub", "npx", "-y", "@scope/server-v2@1.2.3", "mcp-server-sequential-thinking", "~/notes", "--port", "8080", "ghcr.io/a/token-server:v1",
		"--api-key", "hush1", "--token=hush2", "-e", "DB_PASS=hush3", "--header", "Authorization:Bearer hush4", "--no-auth", "stdio",
		"postgres://me:hush5@db/app?sslmode=require", "sk-hush6hush6", `--config={"apiKey":"hush7"}`, "Server=db;Password=hush8", "--key", "${KEPT}")
	local.Env = map[string]string{
		"GITHUB_TOKEN": "hush", "ODD": "hush 9$'\"", "PEM": "hush\nhush", "URI": "mongodb+srv://me:hu@shh@db/", "PIN": "1234",
		"LEVEL": "debug", "PORT": "8080", "ROOT": `C:\Users\me`, "BASE": "https://example.com/v1", "USE_AUTH": "true", "MINE": "${env:KEPT}",
	}
	remote := config.NewServer("web")
	remote.URL = "https://example.com/s/hush0123456789abcdefgh/mcp?api_key=hush&profile=work"
	remote.ClientID = "public-id"
	remote.ClientSecret = "hush"
	remote.Headers = map[string]string{"Authorization": "Bearer hush", "X-Odd": "hush42", "Accept": "application/json"}

	h := homeWith(t, "")
	kit.Write(t, h.Secrets(), "KEPT=${KEPT}\nMCP_WEB_API_KEY=another's\n")
	kit.Must(t, config.Edit(h, add(local)))
	kit.Must(t, config.Edit(h, add(remote)))
	text := kit.Read(h.Config())
	kit.Lacks(t, text+kit.JSON(local.Concealed())+kit.JSON(remote.Concealed()), "hush", "shh", "1234")
	kit.Contains(t, text, "server-v2@1.2.3", "sequential-thinking", "~/notes", "token-server:v1", "stdio", "sslmode=require", "LEVEL: debug", `PORT: "8080"`,
		`'C:\Users\me'`, "https://example.com/v1", `USE_AUTH: "true"`, "public-id", "application/json",
		`"Bearer ${env:MCP_WEB_AUTHORIZATION}"`, "api_key=${env:MCP_WEB_API_KEY_2}&profile=work", "${env:MCP_GIT_HUB_GITHUB_TOKEN}")

	cfg, err := config.Load(h)
	kit.Must(t, err)
	expand := func(text string) string {
		expanded, _, err := cfg.Secrets.Expand(text)
		kit.Must(t, err)
		return expanded
	}
	for i, want := range []config.Server{local, remote} {
		if diff := cmp.Diff(want.MapTexts(expand), cfg.MCP.Servers[i].MapTexts(expand)); diff != "" {
			t.Error(diff)
		}
	}

	remote.Headers["Authorization"] = "Bearer rotated"
	kit.Must(t, config.Edit(h, func(e *config.Editor) error {
		_, err := e.PutServer("web", remote)
		return err
	}))
	kit.Contains(t, kit.Read(h.Secrets()), "MCP_WEB_AUTHORIZATION=rotated\n", "=another's\n")
	if kit.Read(h.Config()) != text {
		t.Error("a new value changed config.yaml")
	}
}

func TestPoliciesAndSwitchesOfTools(t *testing.T) {
	cfg, err := load(t, `mcp:
  servers:
    - {name: a, command: x, approve: ask, tools: {read: Allow, rm: deny}, include: ["r*"], exclude: [rename], scope: [openid, email]}
    - {name: b, command: x, approve: deny, tools: {read: allow}}
    - {name: c, command: x, tools: {read: sometimes}}
`)
	kit.Must(t, err)
	a, b, c := cfg.MCP.Servers[0], cfg.MCP.Servers[1], cfg.MCP.Servers[2]
	got := kit.JSON([]any{a.PolicyFor("read"), a.PolicyFor("rm"), a.PolicyFor("other"), b.PolicyFor("read"), a.Offers("r/x"), a.Offers("rename"), a.Offers("x"), a.Scope})
	kit.Contains(t, strings.ReplaceAll(got, `"`, ""), "[allow,deny,ask,deny,true,false,false,openid email]")
	kit.Contains(t, c.Problem, "line 5", `the tool "read" is "sometimes"`)
}

func TestOnlyKeysAreCredentials(t *testing.T) {
	h := homeWith(t, "")
	kit.Write(t, h.Secrets(), "API_KEY=hush42\nDB_PASSWORD=correct-horse-battery\nID=a1b2c3d4e5f6a7b8c9d0e1\nPASSWORD=postgres\nKEY_FILE=/home/me/key.pem\nDIR=notes-2026\n")
	secrets, _, err := config.LoadSecrets(h)
	kit.Must(t, err)
	got := secrets.Credentials(stdio("s", "x", "${API_KEY}${DB_PASSWORD}${ID}${PASSWORD}${KEY_FILE}${DIR}${UNSET_KEY}"))
	if diff := cmp.Diff([]string{"hush42", "correct-horse-battery", "a1b2c3d4e5f6a7b8c9d0e1"}, got); diff != "" {
		t.Error(diff)
	}
}

func TestRootsHoldReferencesAndACopyHasItsOwn(t *testing.T) {
	server := stdio("files", "npx")
	server.Roots = []string{"${env:NOTES}"}
	if diff := cmp.Diff([]string{"NOTES"}, server.Variables()); diff != "" {
		t.Error(diff)
	}
	lower, shown := server.MapTexts(strings.ToLower), server.Concealed()
	shown.Roots[0] = "changed"
	if lower.Roots[0] != "${env:notes}" || server.Roots[0] != "${env:NOTES}" {
		t.Errorf("the copy has %q, and the entry %q", lower.Roots, server.Roots)
	}
}
