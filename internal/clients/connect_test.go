package clients_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"perch/internal/clients"
	kit "perch/internal/testkit"
)

var gateway = clients.Offer{Names: []string{"perch", "perch-gateway"}, Program: "/bin/perch", Args: []string{"gateway"}}

func clientWith(t testing.TB, id, text string) clients.Client {
	client, err := clients.Named(id)
	kit.Must(t, err)
	client.Path = kit.Write(t, filepath.Join(t.TempDir(), filepath.Base(client.Path)), text)
	return client
}

func TestConnectChangesOnlyItsOwnEntry(t *testing.T) {
	withHome := gateway
	withHome.Program = `C:\bin\perch.exe`
	withHome.Env = map[string]string{"PERCH_HOME": "/h"}
	for name, c := range map[string]struct {
		client       string
		offer        clients.Offer
		before, want string
	}{
		"an empty file": {"claude-code", gateway, "", `{
  "mcpServers": {
    "perch": {
      "type": "stdio",
      "command": "/bin/perch",
      "args": ["gateway"]
    }
  }
}
`},
		"comments, tabs and a trailing comma": {"vscode", gateway,
			"// mine\n{\n\t\"servers\": {\n\t\t\"a\": {\"url\": \"hush\"}, // a\n\t},\n}\n",
			"// mine\n{\n\t\"servers\": {\n\t\t\"a\": {\"url\": \"hush\"}, // a\n\t\t\"perch\": {\n\t\t\t\"type\": \"stdio\",\n" +
				"\t\t\t\"command\": \"/bin/perch\",\n\t\t\t\"args\": [\"gateway\"]\n\t\t},\n\t},\n}\n"},
		"a BOM, CRLF and a last comment": {"claude-desktop", gateway,
			"\uFEFF{\r\n \"n\": 9007199254740993 // hush\r\n}\r\n",
			"{\r\n \"n\": 9007199254740993, // hush\r\n \"mcpServers\": {\r\n  \"perch\": {\r\n   \"command\": \"/bin/perch\",\r\n   \"args\": [\"gateway\"]\r\n  }\r\n }\r\n}\r\n"},
		"an earlier entry": {"windsurf", gateway,
			`{"mcpServers": {"mine": {"command": "/old/perch", /* kept */ "args": ["gateway", "--search"], "env": {"KEY": "hush"}}}}` + "\n",
			`{"mcpServers": {"mine": {"command": "/bin/perch", /* kept */ "args": ["gateway"], "env": {"KEY": "hush"}}}}` + "\n"},
		"a taken name": {"windsurf", gateway,
			`{"mcpServers":{"perch":{"command":"perch","args":["mcp"]}}}`,
			`{"mcpServers":{"perch":{"command":"perch","args":["mcp"]}, "perch-gateway": {` + "\n  \"command\": \"/bin/perch\",\n  \"args\": [\"gateway\"]\n}}}\n"},
		"TOML": {"codex", withHome, "# mine\nkey = 'hush'", `# mine
key = 'hush'

[mcp_servers.perch]
command = "C:\\bin\\perch.exe"
args = ["gateway"]

[mcp_servers.perch.env]
PERCH_HOME = "/h"
`},
		"an earlier table": {"codex", gateway,
			"[mcp_servers.\"perch\"] # ours\ncommand = '/old/perch' # where\nargs = ['gateway']\n\n[other]\ncommand = 'hush'\n",
			"[mcp_servers.\"perch\"] # ours\ncommand = \"/bin/perch\" # where\nargs = ['gateway']\n\n[other]\ncommand = 'hush'\n"},
	} {
		t.Run(name, func(t *testing.T) {
			client := clientWith(t, c.client, c.before)
			kit.Must(t, os.Chmod(client.Path, 0o640))
			change, err := client.Connect([]clients.Offer{c.offer})
			kit.Must(t, err)
			kit.Must(t, change.Save())
			if got := kit.Read(client.Path); got != c.want {
				t.Errorf("got:\n%s\nwant:\n%s", got, c.want)
			}
			if info, _ := os.Stat(client.Path); change.Backup == "" || kit.Read(change.Backup) != c.before || info.Mode().Perm() != 0o640 {
				t.Errorf("the backup %q differs, or the mode is now %v", change.Backup, info.Mode())
			}
			kit.Contains(t, change.Written, `"gateway"`)
			kit.Lacks(t, kit.JSON(change), "hush")

			again, err := client.Connect([]clients.Offer{c.offer})
			kit.Must(t, err)
			kit.Must(t, again.Save())
			if again.Written != "" || again.Backup != "" {
				t.Errorf("a second run changes %+v", again)
			}
		})
	}
}

func TestConnectRefusesWhatItCannotEdit(t *testing.T) {
	for _, c := range [][3]string{
		{"cursor", "{\n\"mcpServers\": {\n}", "line 3: the text ends"},
		{"cursor", `"mcpServers": {}`, "line 1"},
		{"cursor", "{\n\"mcpServers\": []}", "line 2: an object"},
		{"cursor", `{"mcpServers": {"perch": {}, "perch-gateway": {}}}`, "rename one"},
		{"codex", "a = 1\nb = ", "line 2: this is not TOML"},
		{"codex", "mcp_servers = {a = {command = 'x'}}", "by hand"},
	} {
		_, err := clientWith(t, c[0], c[1]).Connect([]clients.Offer{gateway})
		kit.Fails(t, err, c[2])
	}
}

func TestSaveSparesAFileThatChangedMeanwhile(t *testing.T) {
	client := clientWith(t, "claude-code", "{}")
	change, err := client.Connect([]clients.Offer{gateway})
	kit.Must(t, err)
	kit.Write(t, client.Path, `{"newer": true}`)
	kit.Fails(t, change.Save(), "changed by another program")
	kit.Contains(t, kit.Read(client.Path), "newer")
}

func FuzzConnect(f *testing.F) {
	for _, seed := range []string{"", "/* */", `{"mcpServers":null}`, "{\"a\":1 // }\n,}", "{\"mcpServers\":{/**/}}", "[mcp_servers]\n# c\n", "a = '''\n[mcp_servers.perch]\n'''"} {
		f.Add(seed, strings.Contains(seed, "mcp_"))
	}
	f.Fuzz(func(t *testing.T, text string, toml bool) {
		id := "cursor"
		if toml {
			id = "codex"
		}
		client := clientWith(t, id, text)
		change, err := client.Connect([]clients.Offer{gateway})
		if err != nil {
			return
		}
		kit.Must(t, change.Save())
		again, err := client.Connect([]clients.Offer{gateway})
		if err != nil || again.Written != "" {
			t.Errorf("%v, %+v after:\n%s", err, again, kit.Read(client.Path))
		}
	})
}
