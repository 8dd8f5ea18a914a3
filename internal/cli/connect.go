package cli

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"perch/internal/clients"
	"perch/internal/config"
	"perch/internal/home"
	"perch/internal/proc"
)

type connectOptions struct {
	setup, bridge, search, noGateway bool
	yes, dryRun                      bool
	file                             string
}

func (a *app) connectCommand() *cobra.Command {
	var options connectOptions
	cmd := a.command("connect CLIENT", "Add perch to an assistant's configuration", cobra.ExactArgs(1), func(ctx context.Context, args []string) error {
		client, err := clients.Named(args[0])
		if err != nil {
			return usageError{err}
		}
		if options.noGateway && !options.setup && !options.bridge {
			return usagef("--no-gateway leaves nothing to add; pass --mcp or --bridge too")
		}
		if options.file != "" {
			if client.Path, err = home.Abs(options.file); err != nil {
				return err
			}
		}
		return a.connectClient(ctx, client, options)
	})
	cmd.Long = cmd.Short + ", so that it gets every server that perch hosts.\n\nCLIENT is one of " + strings.Join(clients.IDs(), ", ") + "."
	cmd.ValidArgs = clients.IDs()
	flags := cmd.Flags()
	flags.BoolVar(&options.setup, "mcp", false, "also add \"perch mcp\", which installs and runs the local model")
	flags.BoolVar(&options.bridge, "bridge", false, "also add \"perch bridge\", which reaches your Python session")
	flags.BoolVar(&options.noGateway, "no-gateway", false, "add only those")
	flags.BoolVar(&options.search, "search", false, "have the gateway offer just search_tools and call_tool")
	flags.StringVar(&options.file, "file", "", "edit this `file`, such as a project's, in place of the usual one")
	flags.BoolVar(&options.dryRun, "dry-run", false, "show the change, and save nothing")
	flags.BoolVarP(&options.yes, "yes", "y", false, "save without asking")
	cmd.MarkFlagsMutuallyExclusive("search", "no-gateway")
	return a.reporting(cmd)
}

func (a *app) connectClient(ctx context.Context, client clients.Client, options connectOptions) error {
	program, err := proc.LastingExecutable(a.Home.Runtime("perch"))
	if err != nil {
		return err
	}
	change, err := client.Connect(a.offers(program, options))
	if err != nil {
		return err
	}
	if !a.json {
		a.showChange(client, change)
	}
	if options.dryRun {
		return a.report(change, func() { a.warn("This was a dry run; nothing is changed.") })
	}
	if change.Written != "" && a.interactive && !options.yes && !a.json {
		if agreed, err := a.confirm(ctx, "Save this?", true); err != nil || !agreed {
			return cmp.Or(err, errors.New("nothing is changed"))
		}
	}
	// The assistant may start the daemon with a bare environment, in which no server's program is found.
	if err := errors.Join(a.Home.Create(), config.RecordPath(a.Home)); err != nil {
		return err
	}
	if err := change.Save(); err != nil {
		return err
	}
	return a.report(change, func() {
		if change.Backup != "" {
			a.print("The file as it was is kept in %s.", change.Backup)
		}
		if change.Written != "" {
			a.print("Saved. Restart %s to use it.", client.Title)
		}
	})
}

func (a *app) offers(program string, options connectOptions) (offers []clients.Offer) {
	offer := func(args []string, names ...string) clients.Offer {
		env := map[string]string{}
		if !a.Home.IsDefault() {
			env["PERCH_HOME"] = string(a.Home)
		}
		return clients.Offer{Names: names, Program: program, Args: args, Env: env}
	}
	if !options.noGateway {
		gateway := offer([]string{"gateway"}, "perch", "perch-gateway")
		if options.search {
			gateway.Args = append(gateway.Args, "--search")
		}
		offers = append(offers, gateway)
	}
	if options.setup {
		offers = append(offers, offer([]string{"mcp"}, "perch-setup", "perch-mcp"))
	}
	if options.bridge {
		bridge := offer([]string{"bridge"}, "perch-python", "perch-bridge")
		// Some assistants do not pass on the variable that says where the session's socket is.
		if dir := os.Getenv("XDG_RUNTIME_DIR"); dir != "" {
			bridge.Env["XDG_RUNTIME_DIR"] = dir
		}
		offers = append(offers, bridge)
	}
	return offers
}

func (a *app) showChange(client clients.Client, change *clients.Change) {
	if change.Written == "" {
		a.print("%s has perch already, as %s in %s.", client.Title, strings.Join(change.Entries, " and "), change.Path)
		return
	}
	a.print("In %s, with all else kept:", change.Path)
	for _, name := range slices.Sorted(maps.Keys(change.Updated)) {
		a.print("- %s: %s", name, change.Updated[name])
	}
	for line := range strings.Lines(change.Written) {
		a.print("+ %s", strings.TrimSuffix(line, "\n"))
	}
}
