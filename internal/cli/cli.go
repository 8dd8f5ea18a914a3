// Package cli is perch's command line: flags, printing and exit codes.
package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"perch/internal/api"
	"perch/internal/config"
	"perch/internal/control"
	"perch/internal/plain"
	"perch/internal/version"
)

// The exit codes.
const (
	exitDone   = 0
	exitFailed = 1
	exitUsage  = 2
)

// usageError is a command that was typed wrongly.
type usageError struct{ error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// errReported is a failure that the command has explained already.
var errReported = errors.New("reported")

// exitStatus is that of a command that perch ran, which has spoken for itself.
type exitStatus int

func (s exitStatus) Error() string { return fmt.Sprint("exit status ", int(s)) }

// app is what every command has at hand.
type app struct {
	*console
	control.Control
	json bool
	// running says that the command line was understood, and the command began.
	running bool
}

// Main runs the command in os.Args, and returns its exit code.
func Main() int {
	a := &app{console: newConsole()}
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	cmd, err := a.root().ExecuteContextC(ctx)
	a.clearBar()
	_, usage := errors.AsType[usageError](err)
	status, passedOn := errors.AsType[exitStatus](err)
	switch {
	case passedOn:
		return int(status)
	case err == nil:
		return exitDone
	case errors.Is(err, errReported):
	case usage || !a.running:
		message := strings.Replace(err.Error(), "\n\nDid you mean this?", "; the nearest:", 1)
		a.warn("perch: %s (see `%s --help`)", plain.Line(message), cmd.CommandPath())
		return exitUsage
	case errors.Is(err, context.Canceled):
		a.warn("perch: interrupted; nothing is lost, and the same command goes on from here")
	default:
		a.warn("perch: %s", plain.Line(err.Error()))
	}
	return exitFailed
}

func (a *app) root() *cobra.Command {
	root := &cobra.Command{
		Use:   "perch",
		Short: "A private agent workbench: a local model, with the tools of any MCP server",
		Long:  "perch runs a language model on this machine, and gives it the tools of any MCP server.\nBegin with `perch up`.",

		Version:       version.String(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	cobra.EnableCommandSorting = false
	for _, group := range []struct {
		title    string
		commands []*cobra.Command
	}{
		{"Every day:", []*cobra.Command{a.upCommand(), a.chatCommand(), a.loopCommand(), a.openCommand(), a.statusCommand(), a.downCommand()}},
		{"The local model:", []*cobra.Command{
			a.hardwareCommand(), a.modelsCommand(), a.setupCommand(), a.startCommand(), a.stopCommand(), a.logsCommand(), a.mcpCommand(),
		}},
		{"Live Python:", []*cobra.Command{a.replCommand(), a.bridgeCommand(), a.sandboxCommand()}},
		{"MCP servers:", []*cobra.Command{a.serversCommand(), a.toolsCommand(), a.gatewayCommand(), a.connectCommand()}},
	} {
		root.AddGroup(&cobra.Group{ID: group.title, Title: group.title})
		for _, command := range group.commands {
			command.GroupID = group.title
			root.AddCommand(command)
		}
	}
	root.AddCommand(a.doctorCommand(), a.serveCommand(), a.versionCommand())
	return root
}

// runner is the body of a command.
type runner func(ctx context.Context, args []string) error

// command makes a command that Ctrl-C cancels. A second Ctrl-C ends the process at once.
func (a *app) command(use, short string, args cobra.PositionalArgs, run runner) *cobra.Command {
	return a.bareCommand(use, short, args, func(ctx context.Context, args []string) error {
		ctx, stop := signal.NotifyContext(ctx, os.Interrupt)
		defer stop()
		context.AfterFunc(ctx, stop)
		return settleError(ctx, run(ctx, args))
	})
}

// settleError puts an interruption in place of the failure that it caused.
func settleError(ctx context.Context, err error) error {
	if err != nil && ctx.Err() != nil {
		return context.Canceled
	}
	return err
}

// bareCommand makes a command that handles Ctrl-C itself.
func (a *app) bareCommand(use, short string, args cobra.PositionalArgs, run runner) *cobra.Command {
	return &cobra.Command{Use: use, Short: short, Args: args, RunE: func(cmd *cobra.Command, args []string) (err error) {
		a.running = true
		if a.Control, err = control.New(); err != nil {
			return err
		}
		return run(cmd.Context(), args)
	}}
}

// reporting gives a command the flag --json.
func (a *app) reporting(cmd *cobra.Command) *cobra.Command {
	cmd.Flags().BoolVar(&a.json, "json", false, "print JSON")
	return cmd
}

// parent makes a command that only holds others.
func parent(use, short string, children ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{Use: use, Short: short, Args: cobra.NoArgs, RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() }}
	cmd.AddCommand(children...)
	return cmd
}

// report prints v as JSON, or calls show for a person.
func (a *app) report(v any, show func()) error {
	if a.json {
		return a.printJSON(v)
	}
	show()
	return nil
}

// settings reads config.yaml, and shows its warnings.
func (a *app) settings() (*config.Config, error) {
	cfg, err := config.Load(a.Home)
	if err != nil {
		return nil, err
	}
	a.showWarnings(cfg)
	return cfg, nil
}

func (a *app) showWarnings(cfg *config.Config) {
	for _, warning := range cfg.Warnings {
		a.warn("warning: %s", warning)
	}
}

// connect checks the settings, and makes sure that the daemon runs.
func (a *app) connect(ctx context.Context) error {
	if _, err := a.settings(); err != nil {
		return err
	}
	_, err := a.EnsureDaemon(ctx)
	return err
}

func (a *app) versionCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "version", Short: "Print perch's version", Args: cobra.NoArgs, RunE: func(*cobra.Command, []string) error {
		return a.report(map[string]string{"version": version.String()}, func() { a.print("perch %s", version.String()) })
	}}
	return a.reporting(cmd)
}

// callDaemon calls a route, starting the daemon if need be.
func callDaemon[In, Out any](ctx context.Context, a *app, route api.Route[In, Out], in In) (out Out, err error) {
	if err := a.connect(ctx); err != nil {
		return out, err
	}
	return route.Call(ctx, a.Client, in)
}
