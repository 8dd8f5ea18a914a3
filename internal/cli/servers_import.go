package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"perch/internal/clients"
	"perch/internal/home"
	"perch/internal/plain"
)

func (a *app) importCommand() *cobra.Command {
	var options clients.Options
	cmd := a.command("import [FILE|CLIENT|-]...", "Import the servers of other assistants", cobra.ArbitraryArgs, func(ctx context.Context, args []string) error {
		sources, err := a.readSources(args)
		if err != nil {
			return err
		}
		outcomes, err := clients.Import(a.Home, sources, options)
		if err != nil {
			return err
		}
		if options.DryRun {
			defer a.warn("This was a dry run; nothing is changed.")
		} else {
			a.applyEdit(ctx)
		}
		if err := a.report(outcomes, func() { a.showOutcomes(outcomes) }); err != nil {
			return err
		}
		if !slices.ContainsFunc(outcomes, func(o clients.Outcome) bool { return o.Status != clients.Skipped }) {
			return errors.New("no server could be imported")
		}
		return nil
	})
	cmd.Long = cmd.Short + ". Their secrets go into .env.\n\nName a file, - for stdin, or one of " + strings.Join(clients.IDs(), ", ") +
		".\nWith no argument, all of these are read."
	cmd.Flags().BoolVar(&options.Replace, "replace", false, "replace servers of the same name")
	cmd.Flags().BoolVar(&options.DryRun, "dry-run", false, "report, and change nothing")
	return a.reporting(cmd)
}

func (a *app) readSources(args []string) (sources []clients.Source, err error) {
	if len(args) == 0 {
		sources = clients.Discover()
		if len(sources) == 0 {
			return nil, errors.New("no assistant's servers were found in the usual places; name the file")
		}
	}
	for _, arg := range args {
		found, err := readSource(arg)
		if err != nil {
			return nil, err
		}
		sources = append(sources, found...)
	}
	for _, source := range sources {
		if source.Problem != "" {
			a.warn("warning: %s (this file is left out)", source.Problem)
		}
	}
	return sources, nil
}

func readSource(arg string) ([]clients.Source, error) {
	if arg == "-" {
		source, err := clients.Parse("stdin", os.Stdin)
		return []clients.Source{source}, err
	}
	client, unknown := clients.Named(arg)
	if info, err := os.Stat(arg); unknown != nil || err == nil && !info.IsDir() {
		source, err := clients.ReadFile(home.Expand(arg))
		return []clients.Source{source}, err
	}
	if found := client.Sources(); len(found) > 0 {
		return found, nil
	}
	return nil, fmt.Errorf("%s has no servers in %s; name the file, if they are elsewhere", client.Title, client.Path)
}

func (a *app) showOutcomes(outcomes []clients.Outcome) {
	source := ""
	for _, o := range outcomes {
		if o.Source != source {
			source = o.Source
			a.print("From %s:", plain.Line(source))
		}
		switch o.Status {
		case clients.Skipped:
			a.print("  skipped %s: %s", o.Name, plain.Line(o.Reason))
		case clients.Present:
			a.print("  perch has %s already", o.Name)
		default:
			a.print("  %s %s: %s", o.Status, o.Name, plain.Excerpt(o.Summary, 100))
		}
		for _, line := range slices.Concat(o.Notes, a.describeVariables(o.Secrets, o.Missing)) {
			a.print("    %s", plain.Line(line))
		}
	}
}

func (a *app) describeVariables(moved, missing []string) (lines []string) {
	if len(moved) > 0 {
		lines = append(lines, "secrets moved into .env: "+strings.Join(moved, ", "))
	}
	for _, name := range missing {
		lines = append(lines, fmt.Sprintf("it cannot start until you add a line %s=… to %s", name, a.Home.Secrets()))
	}
	return lines
}
