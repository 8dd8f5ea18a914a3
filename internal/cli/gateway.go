package cli

import (
	"context"
	"os"

	"github.com/spf13/cobra"

	"perch/internal/api"
	"perch/internal/config"
	"perch/internal/host/gateway"
)

func (a *app) gatewayCommand() *cobra.Command {
	var server string
	var search bool
	cmd := a.command("gateway", "Offer all servers to another assistant, as one MCP server on stdio", cobra.NoArgs, func(ctx context.Context, _ []string) error {
		if server != "" && search {
			return usagef("--server and --search exclude each other; give one")
		}
		cfg, err := a.settings()
		if err != nil {
			return err
		}
		// The session is there whenever a REPL runs.
		if server != "" && server != config.SessionName {
			if _, err := cfg.MCP.Find(server); err != nil {
				return err
			}
		}
		if _, err := a.EnsureDaemon(ctx); err != nil {
			return err
		}
		if a.interactive {
			a.warn("Waiting for an MCP client on stdin; `perch connect` adds this command to an assistant's settings.")
		}
		a.GatewayBridge(gateway.Endpoint(server, search)).Run(ctx, os.Stdin, os.Stdout)
		return nil
	})
	cmd.Flags().StringVar(&server, "server", "", "offer only this server, under its own names")
	cmd.Flags().BoolVar(&search, "search", false, "offer only search_tools and call_tool")

	var rotate bool
	token := a.command("token", "Print the Bearer token of the gateway's HTTP form", cobra.NoArgs, func(ctx context.Context, _ []string) error {
		token, err := callDaemon(ctx, a, api.GatewayToken, rotate)
		if err != nil {
			return err
		}
		running, err := a.Describe(ctx)
		if err != nil {
			return err
		}
		return a.report(map[string]string{"token": token, "url": running.GatewayURL}, func() { a.print("%s", token) })
	})
	token.Flags().BoolVar(&rotate, "rotate", false, "make a new token, which ends the old one")
	cmd.AddCommand(a.reporting(token))
	return cmd
}
