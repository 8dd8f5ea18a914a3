package cli

import (
	"context"
	"os"

	"github.com/spf13/cobra"

	"perch/internal/setupmcp"
)

func (a *app) mcpCommand() *cobra.Command {
	return a.command("mcp", "Let an assistant install and run the model, as an MCP server on stdio", cobra.NoArgs, func(ctx context.Context, _ []string) error {
		if a.interactive {
			a.warn("%swaiting for an MCP client on stdin; in its settings, give the command `perch mcp`", setupmcp.Prefix)
		}
		if err := setupmcp.Serve(ctx, a.Control, os.Stdin, os.Stdout, os.Stderr); err != nil {
			a.warn("%s%v", setupmcp.Prefix, err)
			return errReported
		}
		return nil
	})
}
