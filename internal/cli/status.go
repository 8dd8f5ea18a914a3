package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"perch/internal/config"
	"perch/internal/control"
	"perch/internal/local"
	"perch/internal/local/install"
)

func (a *app) statusCommand() *cobra.Command {
	return a.reporting(a.command("status", "Show the model, its engine, its URLs and the install's progress", cobra.NoArgs, func(ctx context.Context, _ []string) error {
		status, err := a.Status(ctx)
		if err != nil {
			return err
		}
		return a.report(status, func() { a.printStatus(status) })
	}))
}

func (a *app) printStatus(status control.Status) {
	installed, server := status.Config, status.Server
	rows := [][]string{{"Model", "none; install one with `perch setup`"}}
	if installed.Model != "" {
		sight := "text and images"
		if installed.TextOnly {
			sight = "text only"
		}
		rows = [][]string{
			{"Model", fmt.Sprintf("%s (%s), %s", installed.Model, sight, installed.Weights)},
			{"Engine", fmt.Sprintf("%s %s on %s %s", installed.Engine, installed.EngineVersion, installed.Backend, installed.Device)},
			{"Why", installed.EngineReason},
			{"Offload", server.Offload},
			{"Server", describeServer(server)},
			{"Last fault", server.Error},
		}
	}
	if status.Brain != config.LocalBackend {
		rows = append(rows, []string{"Brain", status.Brain})
	}
	switch job := status.Install; {
	case job.Running && job.Phase == install.Download:
		rows = append(rows, []string{"Install", job.Message + " " + progressText(job)})
	case job.Running || job.Phase == install.Failed || job.Phase == install.Interrupted:
		rows = append(rows, []string{"Install", fmt.Sprintf("%s: %s", job.Phase, job.Message)})
	}
	for _, hosted := range status.Servers {
		rows = append(rows, []string{"MCP server", hosted.Name + ": " + describeHosted(hosted)})
	}
	if status.Dashboard.URL == "" {
		rows = append(rows, []string{"Daemon", "not running; start it with `perch up`"})
	}
	a.table(append(rows, endpointRows(status)...)...)
	a.printRemarks(status)
}

func describeServer(server local.Status) string {
	text := string(server.State)
	if server.Asleep {
		text += ", asleep until the next request"
	}
	if server.State == local.Ready {
		text += fmt.Sprintf(", a context of %d tokens, %s tools", server.Context, server.Tools)
	}
	if server.TokensPerSecond > 0 {
		text += fmt.Sprintf(", %.1f tok/s in the last answer", server.TokensPerSecond)
	}
	if server.Next != "" {
		text += fmt.Sprintf("; %s answers until %s has loaded", server.Model, server.Next)
	}
	return text
}

// reportModel ends a command that installed or started the model.
func (a *app) reportModel(ctx context.Context) error {
	status, err := a.Status(ctx)
	if err != nil {
		return err
	}
	return a.report(status, func() { a.printEndpoints(status) })
}

func (a *app) printEndpoints(status control.Status) {
	if status.Server.State != local.Stopped {
		a.print("%s runs in %s.", status.Server.Model, status.Config.Engine)
	}
	a.table(endpointRows(status)...)
	a.printRemarks(status)
}

func endpointRows(status control.Status) [][]string {
	rows := [][]string{{"Dashboard", status.Dashboard.URL}, {"MCP gateway", status.Gateway.URL}}
	if server := status.Server; server.URLs.OpenAI != "" {
		rows = append(rows, []string{"OpenAI API", server.URLs.OpenAI}, []string{"Anthropic API", server.URLs.Anthropic}, []string{"Model id", server.ModelID})
	}
	if status.Server.NeedsKey {
		rows = append(rows, []string{"API key", "PERCH_API_KEY in .env, beside config.yaml"})
	}
	return rows
}

func (a *app) printRemarks(status control.Status) {
	for _, remark := range append([]string{status.Dashboard.Note, status.Server.PortNote}, status.Advice...) {
		if remark != "" {
			a.print("%s", remark)
		}
	}
}
