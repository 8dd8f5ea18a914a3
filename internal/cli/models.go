package cli

import (
	"cmp"
	"context"
	"fmt"
	"math"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"perch/internal/local/install"
)

func (a *app) modelsCommand() *cobra.Command {
	var dir string
	var all bool
	cmd := a.command("models [MODEL]", "List the models that fit this machine, or judge any one", cobra.MaximumNArgs(1), func(ctx context.Context, args []string) error {
		advisor, err := install.NewAdvisor(ctx, a.Home, dir)
		if err != nil {
			return err
		}
		advice, err := advisor.Advise(ctx, cmp.Or(args...), all)
		if err != nil {
			return err
		}
		return a.report(advice, func() { a.printAdvice(advice) })
	})
	cmd.Flags().BoolVar(&all, "all", false, "also list those that do not fit")
	remove := a.command("remove MODEL", "Delete a model's files", cobra.ExactArgs(1), func(ctx context.Context, args []string) error {
		_, hadNone := install.Load(a.Home)
		freed, err := a.RemoveModel(ctx, args[0], dir)
		if err != nil {
			return err
		}
		if _, hasNone := install.Load(a.Home); hadNone == nil && hasNone != nil {
			a.warn("That was the installed model, and it is stopped; `perch setup` installs another.")
		}
		return a.report(map[string]int64{"freed_bytes": freed}, func() { a.print("Removed %s, which frees %s.", args[0], humanize.Bytes(uint64(freed))) })
	})
	addDirFlag(cmd, &dir)
	addDirFlag(remove, &dir)
	cmd.AddCommand(a.reporting(remove))
	return a.reporting(cmd)
}

func (a *app) printAdvice(advice install.Advice) {
	rows := [][]string{{"MODEL", "DOWNLOAD", "MEMORY", "STATUS", "WHY"}}
	for _, fit := range advice.Models {
		status := string(fit.Status)
		if fit.ID == advice.Recommended {
			status += ", recommended"
		}
		if fit.Installed {
			status += ", installed"
		}
		rows = append(rows, []string{fit.ID, humanize.Bytes(uint64(math.Round(fit.DownloadGB * 1e9))), fmt.Sprintf("%.1f GB", fit.RAMGoodGB), status, fit.Reason})
	}
	a.table(rows...)
	a.warn("\n`perch setup --model MODEL` installs one into %s.", advice.Dir)
}
