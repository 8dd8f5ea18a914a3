//go:build real

package e2e

import (
	"os/exec"
	"testing"

	kit "perch/internal/testkit"
)

func TestClaudeCodeUsesWhatConnectWrote(t *testing.T) {
	t.Parallel()
	u, api := newUser(t), kit.NewBrain(t)
	claude := func(args ...string) string {
		t.Helper()
		env := api.ClaudeEnv(t)
		env["HOME"], env["GORACE"] = u.dir, u.env["GORACE"]
		cmd := exec.CommandContext(t.Context(), kit.ClaudeCLI(t), args...)
		cmd.Env, cmd.Dir = env.List(), u.dir
		out, err := cmd.CombinedOutput()
		if err != nil {
			t.Fatalf("claude %q: %v\n%s", args, err, out)
		}
		return string(out)
	}
	claude("mcp", "add", "s", "--env", "API_KEY=s3cret", "--", standIn(t), "mcp")
	kit.Contains(t, u.run("servers", "import", "claude-code").out, "added s:", "MCP_S_API_KEY")
	u.run("connect", "claude-code")
	kit.Contains(t, claude("mcp", "get", "perch"), "Connected", "User config")
}
