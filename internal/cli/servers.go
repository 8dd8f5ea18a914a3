package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"perch/internal/api"
	"perch/internal/config"
	"perch/internal/home"
	"perch/internal/host"
	"perch/internal/mcp/oauth"
)

func (a *app) serversCommand() *cobra.Command {
	logs := a.logCommand("logs NAME", "Show what a server printed", cobra.ExactArgs(1), func(args []string) (string, error) {
		cfg, err := a.settings()
		if err == nil {
			_, err = cfg.MCP.Find(args[0])
		}
		return host.LogPath(a.Home, args[0]), err
	})
	logs.ValidArgsFunction = completeServer
	return parent("servers", "Add, import and look after MCP servers",
		a.reporting(a.command("list", "List the servers, and how they are doing", cobra.NoArgs, a.listServers)),
		a.addServerCommand(),
		a.importCommand(),
		a.serverCommand("remove", "Remove a server, and its login", a.removeServer),
		a.serverCommand("enable", "Switch a server on", a.switchServer(true)),
		a.serverCommand("disable", "Switch a server off, and keep its entry", a.switchServer(false)),
		a.serverCommand("restart", "End a server's connection, and open another", a.restartServer),
		a.loginCommand(),
		a.serverCommand("logout", "Forget a server's tokens, and have them revoked", a.logOut),
		logs,
	)
}

// serverCommand makes a command that takes a server's name.
func (a *app) serverCommand(verb, short string, run func(ctx context.Context, name string) error) *cobra.Command {
	cmd := a.command(verb+" NAME", short, cobra.ExactArgs(1), func(ctx context.Context, args []string) error { return run(ctx, args[0]) })
	cmd.ValidArgsFunction = completeServer
	return a.reporting(cmd)
}

func completeServer(_ *cobra.Command, args []string, _ string) (names []cobra.Completion, _ cobra.ShellCompDirective) {
	h, err := home.Locate()
	if err != nil || len(args) > 0 {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	if cfg, err := config.Load(h); err == nil {
		for _, server := range cfg.MCP.Servers {
			names = append(names, server.Name)
		}
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}

func (a *app) listServers(ctx context.Context, _ []string) error {
	servers, err := callDaemon(ctx, a, api.ListServers, api.None{})
	if err != nil {
		return err
	}
	return a.report(servers, func() {
		if len(servers) == 0 {
			a.warn("There are no servers yet. `perch servers add` adds one, and `perch servers import` those of your other assistants.")
		}
		var rows [][]string
		for _, server := range servers {
			rows = append(rows, []string{server.Name, describeHosted(server)})
		}
		a.table(rows...)
	})
}

func describeHosted(server host.ServerStatus) string {
	text := string(server.State)
	if server.State == host.Ready {
		text += fmt.Sprintf(", %d %s", server.Tools, english.PluralWord(server.Tools, "tool", "tools"))
		if server.SignedIn {
			text += ", signed in"
		}
		if server.MissingScope != "" {
			text += fmt.Sprintf("; some need the scope %q, which `%s` asks for", server.MissingScope, oauth.Command("login", server.Name))
		}
	}
	if server.Error != "" {
		text += ": " + server.Error
	}
	return text
}

// applyEdit has a daemon that runs follow the settings at once. It starts none.
func (a *app) applyEdit(ctx context.Context) {
	if _, err := api.Reload.Call(ctx, a.Client, api.None{}); err != nil && !errors.Is(err, api.ErrNoDaemon) {
		a.warn("warning: the change is saved, but the daemon has not taken it: %v", err)
	}
}

func (a *app) switchServer(on bool) func(context.Context, string) error {
	return func(ctx context.Context, name string) error {
		if err := config.Edit(a.Home, func(e *config.Editor) error { return e.EnableServer(name, on) }); err != nil {
			return err
		}
		a.applyEdit(ctx)
		return a.report(map[string]any{"name": name, "enabled": on}, func() {
			if on {
				a.print("%s is enabled.", name)
			} else {
				a.print("%s is disabled.", name)
			}
		})
	}
}

func (a *app) removeServer(ctx context.Context, name string) error {
	var login oauth.Settings
	var unused []string
	err := config.Edit(a.Home, func(e *config.Editor) error {
		cfg := e.Config()
		i, err := cfg.MCP.Find(name)
		if err != nil {
			return err
		}
		login = oauth.SettingsOf(cfg.MCP.Servers[i], cfg.Secrets.Resolve)
		err = e.RemoveServer(name)
		unused = e.Unused(cfg.MCP.Servers[i].Variables())
		return err
	})
	if err != nil {
		return err
	}
	a.applyEdit(ctx)
	farewell, err := oauth.NewManager(a.Home).Logout(ctx, login)
	if err != nil {
		return fmt.Errorf("%s is removed, but its login is not: %w", name, err)
	}
	a.warnUnrevoked(farewell)
	return a.report(map[string]any{"name": name, "logout": farewell, "unused_secrets": unused}, func() {
		if farewell.WasSignedIn {
			a.print("%s is removed, with its login.", name)
		} else {
			a.print("%s is removed.", name)
		}
		if len(unused) > 0 {
			a.print("%s still holds %s, which config.yaml no longer refers to.", a.Home.Secrets(), strings.Join(unused, ", "))
		}
	})
}

func (a *app) restartServer(ctx context.Context, name string) error {
	status, err := callDaemon(ctx, a, api.RestartServer, name)
	if err != nil {
		return err
	}
	return a.reportServer(status)
}

// reportServer fails unless the server is up, or on its way.
func (a *app) reportServer(status host.ServerStatus) error {
	err := a.report(status, func() { a.print("%s: %s", status.Name, describeHosted(status)) })
	if err == nil && status.State != host.Ready && status.State != host.Starting {
		return errReported
	}
	return err
}
