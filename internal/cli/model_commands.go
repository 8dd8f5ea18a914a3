package cli

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"perch/internal/home"
	"perch/internal/local/hardware"
	"perch/internal/local/install"
)

// modelCommands show which models fit this machine, and remove them: hardware and models.
type modelCommands struct {
	console *console
	home    home.Home
	remove  func(ctx context.Context, model, dir string) (freed int64, err error)
}

func addDirFlag(cmd *cobra.Command, dir *string) {
	cmd.Flags().StringVar(dir, "dir", "", "the folder of models (default: that of the last install, or "+install.DefaultDir+")")
}

func (g modelCommands) newHardware() *cobra.Command {
	var dir string
	cmd := newCommand("hardware", "Show this machine's memory, disk, CPU and GPUs", cobra.NoArgs, with(&dir, g.runHardware))
	addDirFlag(cmd, &dir)
	return g.console.withJSON(cmd)
}

func (g modelCommands) runHardware(ctx context.Context, dir string, _ []string) error {
	advisor, err := install.NewAdvisor(ctx, g.home, dir)
	if err != nil {
		return err
	}
	return g.console.report(advisor.Machine, func() { g.console.table(machineRows(advisor.Machine)...) })
}

func machineRows(m hardware.Machine) [][]string {
	memory := fmt.Sprintf("%.1f GB, %.1f GB available", m.Memory.TotalGB, m.Memory.AvailableGB)
	if m.Memory.Limited {
		memory += " (a container's limit)"
	}
	rows := [][]string{
		{"Memory", memory},
		{"Disk", fmt.Sprintf("%.1f GB free for %s", m.Disk.FreeGB, m.Disk.Path)},
		{"Warning", m.Disk.Warning},
		{"CPU", fmt.Sprintf("%s, %d cores (%s)", m.CPU.Name, m.CPU.Cores, strings.Join(m.CPU.Features, ", "))},
	}
	addGPU := func(label string, gpu *hardware.GPU) {
		if gpu != nil {
			rows = append(rows, []string{label, fmt.Sprintf("%s (%s), %.1f GB, %.1f GB available", gpu.Name, gpu.Type, gpu.MemoryGB, gpu.BudgetGB)})
		}
	}
	for _, card := range m.NVIDIA {
		addGPU("NVIDIA", &card)
	}
	addGPU("Vulkan", m.Vulkan)
	addGPU("Metal", m.Apple)
	for _, note := range m.Notes {
		rows = append(rows, []string{"Note", note})
	}
	return rows
}

type modelsOptions struct {
	dir string
	all bool
}

func (g modelCommands) newModels() *cobra.Command {
	var opts modelsOptions
	cmd := newCommand("models [MODEL]", "List the models that fit this machine, or judge any one", cobra.MaximumNArgs(1), with(&opts, g.runModels))
	cmd.Flags().BoolVar(&opts.all, "all", false, "also list those that do not fit")
	addDirFlag(cmd, &opts.dir)
	remove := newCommand("remove MODEL", "Delete a model's files", cobra.ExactArgs(1), with(&opts.dir, g.runRemove))
	addDirFlag(remove, &opts.dir)
	cmd.AddCommand(g.console.withJSON(remove))
	return g.console.withJSON(cmd)
}

func (g modelCommands) runModels(ctx context.Context, opts modelsOptions, args []string) error {
	advisor, err := install.NewAdvisor(ctx, g.home, opts.dir)
	if err != nil {
		return err
	}
	advice, err := advisor.Advise(ctx, cmp.Or(args...), opts.all)
	if err != nil {
		return err
	}
	return g.console.report(advice, func() { g.printAdvice(advice) })
}

func (g modelCommands) printAdvice(advice install.Advice) {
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
	g.console.table(rows...)
	g.console.warn("\n`perch setup --model MODEL` installs one into %s.", advice.Dir)
}

func (g modelCommands) runRemove(ctx context.Context, dir string, args []string) error {
	_, errBefore := install.Load(g.home)
	freed, err := g.remove(ctx, args[0], dir)
	if err != nil {
		return err
	}
	if _, errAfter := install.Load(g.home); errBefore == nil && errAfter != nil {
		g.console.warn("That was the installed model, and it is stopped; `perch setup` installs another.")
	}
	return g.console.reportLine(map[string]int64{"freed_bytes": freed}, "Removed %s, which frees %s.", args[0], humanize.Bytes(uint64(freed)))
}
