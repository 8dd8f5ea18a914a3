package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"perch/internal/home"
	"perch/internal/repl"
	"perch/internal/repl/sockets"
)

func (a *app) bridgeCommand() *cobra.Command {
	var socket string
	cmd := a.command("bridge", "Let an assistant reach the Python session, as an MCP server on stdio", cobra.NoArgs, func(ctx context.Context, _ []string) error {
		path, err := home.Abs(socket)
		if err != nil {
			return err
		}
		if a.interactive {
			a.warn("waiting for an MCP client on stdin; `perch bridge --help` shows what to put in its settings")
		}
		repl.Bridge(ctx, path, os.Stdin, os.Stdout)
		return nil
	})
	cmd.Flags().StringVar(&socket, "mcp-socket", sockets.Default(), "the session's `path`")
	help := cmd.HelpFunc()
	cmd.SetHelpFunc(func(cmd *cobra.Command, args []string) {
		cmd.Long = bridgeHelp(socket)
		help(cmd, args)
	})
	return cmd
}

func bridgeHelp(socket string) string {
	socket, _ = home.Abs(socket)
	program, err := os.Executable()
	if err != nil || strings.Contains(program, "go-build") {
		program = "perch"
	}
	// The path is spelled out, since an editor may start the bridge without XDG_RUNTIME_DIR.
	command, _ := json.Marshal(program)
	args, _ := json.Marshal([]string{"bridge", "--mcp-socket", socket})
	return fmt.Sprintf(`Relays an assistant's stdio to the session of "perch repl" at
  %[1]s
It may start before the session, and outlives its restarts.

Claude Code:
  claude mcp add --transport stdio python -- %[2]s bridge --mcp-socket %[1]q

Cursor (~/.cursor/mcp.json), Windsurf (~/.codeium/windsurf/mcp_config.json), or a project's .mcp.json:
  {"mcpServers": {"python": {"command": %[2]s, "args": %[3]s}}}

VS Code (.vscode/mcp.json):
  {"servers": {"python": {"type": "stdio", "command": %[2]s, "args": %[3]s}}}`, socket, command, args)
}
