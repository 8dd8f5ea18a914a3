package cli

import (
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/spf13/cobra"

	"perch/internal/api"
	"perch/internal/config"
	"perch/internal/local"
	"perch/internal/local/external"
	"perch/internal/local/install"
)

type upOptions struct {
	install        install.Options
	yes, noBrowser bool
}

func (a *app) upCommand() *cobra.Command {
	var options upOptions
	cmd := a.command("up", "Install a model if need be, start everything, and open the dashboard", cobra.NoArgs,
		func(ctx context.Context, _ []string) error { return a.up(ctx, options) })
	addModelFlags(cmd, &options.install, &options.yes)
	cmd.Flags().BoolVar(&options.noBrowser, "no-browser", false, "do not open the dashboard")
	return a.reporting(cmd)
}

func (a *app) up(ctx context.Context, options upOptions) error {
	if err := options.install.Normalize(); err != nil {
		return usageError{err}
	}
	route, err := a.prepareHome()
	if err != nil {
		return err
	}
	before, err := a.Status(ctx)
	if err == nil && options.yes {
		err = install.AgreeToEmbedding(a.Home)
	}
	if err != nil {
		return err
	}
	if route.IsLocal() && before.Config.Model == "" && options.install.Model == "" && a.interactive && !options.yes {
		if route, err = a.offerNeighbour(ctx, route); err != nil {
			return err
		}
	}
	if err := a.bringUp(ctx, route, options); err != nil {
		return err
	}

	status, err := a.Status(ctx)
	if err != nil {
		return err
	}
	err = a.report(status, func() {
		if !route.IsLocal() {
			a.print("Chat is routed to %s.", route)
		}
		a.printEndpoints(status)
	})
	alreadyUp := before.Dashboard.URL != "" && (!route.IsLocal() || before.Server.State != local.Stopped)
	a.invite(ctx, !alreadyUp && !options.noBrowser)
	return err
}

// prepareHome makes the home and its config.yaml, and returns the route of chat.
func (a *app) prepareHome() (config.Route, error) {
	cfg, written, err := a.Prepare(true)
	if err != nil {
		return config.Route{}, err
	}
	a.showWarnings(cfg)
	if written {
		a.warn("Wrote %s; add MCP servers there.", a.Home.Config())
	}
	return cfg.LLM.ChatRoute("")
}

// bringUp starts the daemon and, where it is wanted, the model, installing that first if need be.
func (a *app) bringUp(ctx context.Context, route config.Route, options upOptions) error {
	if !route.IsLocal() && options.install.Model == "" {
		if _, err := a.EnsureDaemon(ctx); err != nil {
			return err
		}
		_, err := api.Reload.Call(ctx, a.Client, api.None{})
		return err
	}
	record, err := install.Load(a.Home)
	switch {
	case err != nil && !errors.Is(err, install.ErrNotInstalled):
		return err
	case err != nil || !record.Satisfies(options.install):
		return a.install(ctx, options.install, true, options.yes)
	default:
		return a.startModel(ctx, nil)
	}
}

// invite opens the dashboard, or says how to.
func (a *app) invite(ctx context.Context, openBrowser bool) {
	if openBrowser {
		if _, err := a.OpenDashboard(ctx); err == nil {
			a.warn("\nThe dashboard is open in your browser. `perch chat` talks in the terminal, and `perch down` ends it all.")
			return
		}
	}
	a.warn("\n`perch open` signs you in to the dashboard, `perch chat` talks in the terminal, and `perch down` ends it all.")
}

// offerNeighbour lets the person take a model of a running Ollama or LM Studio in place of a download.
func (a *app) offerNeighbour(ctx context.Context, route config.Route) (config.Route, error) {
	for _, server := range external.Find(ctx) {
		a.warn("%s already runs on this machine, with these models:", server.Name)
		for i, model := range server.Models {
			a.warn("  %d. %s", i+1, model)
		}
		agreed, err := a.confirm(ctx, fmt.Sprintf("Chat through %s, in place of downloading a model?", server.Name), true)
		if err != nil {
			return route, err
		}
		if !agreed {
			continue
		}
		model, err := a.pick(ctx, server.Models)
		if err != nil {
			return route, err
		}
		a.warn("perch takes its context to be %d tokens. If you have set a larger one, say so in config.yaml.", external.Context)
		route = config.Route{Name: server.Backend, Backend: config.Backend{HTTP: server.BaseURL, Context: external.Context}, Model: model}
		return route, config.RouteChat(a.Home, route)
	}
	return route, nil
}

// pick asks for one of the numbered choices, unless there is only one.
func (a *app) pick(ctx context.Context, choices []string) (string, error) {
	for len(choices) > 1 {
		answer, err := a.ask(ctx, fmt.Sprintf("Which one, 1 to %d? [1]", len(choices)))
		if err != nil {
			return "", context.Canceled
		}
		if number, _ := strconv.Atoi(answer); 1 <= number && number <= len(choices) {
			return choices[number-1], nil
		}
		if answer == "" {
			break
		}
	}
	return choices[0], nil
}
