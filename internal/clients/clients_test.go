package clients

import (
	"path/filepath"
	"testing"
)

func TestEachSystemsFiles(t *testing.T) {
	for _, c := range []struct {
		goos string
		env  map[string]string
		want map[string]string
	}{
		{"linux", nil, map[string]string{
			"claude-code": "/me/.claude.json", "claude-desktop": "/me/.config/Claude/claude_desktop_config.json", "cursor": "/me/.cursor/mcp.json",
			"vscode": "/me/.config/Code/User/mcp.json", "windsurf": "/me/.codeium/windsurf/mcp_config.json", "codex": "/me/.codex/config.toml",
		}},
		{"linux", map[string]string{"XDG_CONFIG_HOME": "/x", "CLAUDE_CONFIG_DIR": "/c", "CODEX_HOME": "/o"}, map[string]string{
			"vscode": "/x/Code/User/mcp.json", "claude-code": "/c/.claude.json", "codex": "/o/config.toml",
		}},
		{"darwin", map[string]string{"XDG_CONFIG_HOME": "/x"}, map[string]string{
			"claude-desktop": "/me/Library/Application Support/Claude/claude_desktop_config.json", "cursor": "/me/.cursor/mcp.json",
		}},
		{"windows", map[string]string{"APPDATA": "/roaming"}, map[string]string{"vscode": "/roaming/Code/User/mcp.json", "claude-code": "/me/.claude.json"}},
		{"windows", nil, map[string]string{"claude-desktop": "/me/AppData/Roaming/Claude/claude_desktop_config.json"}},
	} {
		got := map[string]string{}
		for _, client := range locate(c.goos, "/me", func(name string) string { return c.env[name] }) {
			got[client.ID] = filepath.ToSlash(client.Path)
		}
		for id, want := range c.want {
			if got[id] != want {
				t.Errorf("%s on %s: got %s, want %s", id, c.goos, got[id], want)
			}
		}
	}
}
