package cli

import (
	"context"
	"log/slog"

	"github.com/spf13/cobra"

	"perch/internal/api"
	"perch/internal/browser"
	"perch/internal/daemon"
	"perch/internal/local/install"
	"perch/internal/logfile"
)

func (a *app) downCommand() *cobra.Command {
	return a.reporting(a.command("down", "End the daemon, the model and the MCP servers", cobra.NoArgs, func(ctx context.Context, _ []string) error {
		wasRunning, err := a.Down(ctx)
		if err != nil {
			return err
		}
		if progress, _ := install.ReadProgress(a.Home); progress.Running {
			a.warn("An install goes on as process %d; it keeps its downloads if you end it.", progress.PID)
		}
		return a.report(map[string]bool{"was_running": wasRunning}, func() {
			if wasRunning {
				a.print("perch is down.")
			} else {
				a.print("perch was not running.")
			}
		})
	}))
}

func (a *app) serveCommand() *cobra.Command {
	var background bool
	cmd := a.command("serve", "Run the daemon in the foreground", cobra.NoArgs, func(ctx context.Context, _ []string) error {
		if err := a.Home.Create(); err != nil {
			return err
		}
		log, err := logfile.Open(a.Home.Log("daemon"))
		if err != nil {
			return err
		}
		defer log.Close()
		slog.SetDefault(slog.New(slog.NewTextHandler(log, nil)))
		if background {
			return daemon.Run(ctx, a.Home, daemon.Options{Install: a.SpawnInstall})
		}
		if _, err := a.settings(); err != nil {
			return err
		}
		return daemon.Run(ctx, a.Home, daemon.Options{StartModel: true, Install: a.SpawnInstall, Ready: func(running api.Daemon) {
			a.print("perch serves the dashboard at %s; `perch open` signs you in.", running.DashboardURL)
		}})
	})
	cmd.Flags().BoolVar(&background, "background", false, "run as started by another command")
	cmd.Flag("background").Hidden = true
	return cmd
}

func (a *app) openCommand() *cobra.Command {
	var noBrowser bool
	cmd := a.command("open", "Open the dashboard, signed in", cobra.NoArgs, func(ctx context.Context, _ []string) error {
		if err := a.connect(ctx); err != nil {
			return err
		}
		link, err := api.LoginLink.Call(ctx, a.Client, api.None{})
		if err != nil {
			return err
		}
		if !noBrowser && !a.json && browser.Open(link) == nil {
			a.warn("The dashboard is open in your browser. If it is not, `perch open --no-browser` prints a link.")
			return nil
		}
		a.warn("This link signs in one browser, once, within ten minutes:")
		return a.report(map[string]string{"url": link}, func() { a.print("%s", link) })
	})
	cmd.Flags().BoolVar(&noBrowser, "no-browser", false, "print the link")
	return a.reporting(cmd)
}
