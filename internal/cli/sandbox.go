package cli

import (
	"context"
	"os"

	"github.com/spf13/cobra"

	"perch/internal/repl/sandbox"
)

func (a *app) sandboxCommand() *cobra.Command {
	var o sandbox.Options
	var takeTerminal bool
	var cmd *cobra.Command
	cmd = a.command("sandbox [flags] -- COMMAND...", "Run a command where it can write only to this folder", cobra.ArbitraryArgs,
		func(ctx context.Context, args []string) error {
			if len(args) == 0 {
				return usagef("name a command, as in `perch sandbox -- perch repl`")
			}
			if cmd.Flags().Changed("inside") {
				return sandbox.Launch(args, takeTerminal)
			}
			o.Home = a.Home
			o.Command = args
			o.Tools = a.hostedTools
			o.Changed = a.announceSessions
			o.Terminal = isTerminal(os.Stdin) && isTerminal(os.Stdout)
			o.Say = func(text string) { a.warn("%s", text) }
			status, err := sandbox.Run(ctx, o)
			if err != nil || status == 0 || ctx.Err() != nil {
				return err
			}
			return exitStatus(status)
		})
	cmd.Long = `Runs a command under bubblewrap, as in "perch sandbox -- perch repl".

It can write to the working directory and to the folders of -w, and to a /tmp that ends with it.
It can read the system, your Python and the folders of -m. The rest of your home is hidden, and so
are perch's settings, secrets and sockets, and most of the environment.

The network is shared unless you give --no-network: the command can reach the internet, and
whatever listens on this machine's ports.`
	flags := cmd.Flags()
	flags.SetInterspersed(false)
	flags.StringArrayVarP(&o.Writable, "writable", "w", nil, "let it write to this `folder` too")
	flags.StringArrayVarP(&o.ReadOnly, "mount", "m", nil, "let it read this `folder`")
	flags.BoolVar(&o.NoNetwork, "no-network", false, "give it no network")
	flags.StringArrayVar(&o.AllowTools, "allow-tools", nil, "let a session inside call the tools of this `server`")
	flags.BoolVar(&takeTerminal, "inside", false, "become the command, and say whether it has a terminal")
	cmd.Flag("inside").Hidden = true
	return cmd
}
