package cli

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"net"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"perch/internal/local/hardware"
	"perch/internal/local/setup"
)

func (a *app) hardwareCommand() *cobra.Command {
	var dir string
	cmd := a.command("hardware", "Show this machine's memory, disk, CPU and GPUs", cobra.NoArgs, func(ctx context.Context, _ []string) error {
		advisor, err := setup.NewAdvisor(ctx, a.Home, dir)
		if err != nil {
			return err
		}
		return a.report(advisor.Machine, func() { a.printMachine(advisor.Machine) })
	})
	addDirFlag(cmd, &dir)
	return a.reporting(cmd)
}

func (a *app) printMachine(m hardware.Machine) {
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
	a.table(rows...)
}

func (a *app) modelsCommand() *cobra.Command {
	var dir string
	var all bool
	cmd := a.command("models [MODEL]", "List the models that fit this machine, or judge any one", cobra.MaximumNArgs(1), func(ctx context.Context, args []string) error {
		advisor, err := setup.NewAdvisor(ctx, a.Home, dir)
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
		_, hadNone := setup.Load(a.Home)
		freed, err := a.RemoveModel(ctx, args[0], dir)
		if err != nil {
			return err
		}
		if _, hasNone := setup.Load(a.Home); hadNone == nil && hasNone != nil {
			a.warn("That was the installed model, and it is stopped; `perch setup` installs another.")
		}
		return a.report(map[string]int64{"freed_bytes": freed}, func() { a.print("Removed %s, which frees %s.", args[0], humanize.Bytes(uint64(freed))) })
	})
	addDirFlag(cmd, &dir)
	addDirFlag(remove, &dir)
	cmd.AddCommand(a.reporting(remove))
	return a.reporting(cmd)
}

func (a *app) printAdvice(advice setup.Advice) {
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

func (a *app) startCommand() *cobra.Command {
	var workers []string
	cmd := a.command("start", "Start the installed model", cobra.NoArgs, func(ctx context.Context, _ []string) error {
		for _, worker := range workers {
			if host, port, err := net.SplitHostPort(worker); err != nil || host == "" || port == "" {
				return usagef("the worker %q is not HOST:PORT", worker)
			}
		}
		if _, err := a.settings(); err != nil {
			return err
		}
		if err := a.startModel(ctx, workers); err != nil {
			return err
		}
		return a.reportModel(ctx)
	})
	cmd.Flags().StringSliceVar(&workers, "rpc", nil, "spread the model over llama.cpp's RPC workers, as HOST:PORT,…")
	return a.reporting(cmd)
}

// startModel returns when the model is ready.
func (a *app) startModel(ctx context.Context, workers []string) error {
	if err := a.StartModel(ctx, workers); err != nil {
		return err
	}
	defer time.AfterFunc(500*time.Millisecond, func() { a.warn("Loading the model…") }).Stop()
	return a.AwaitModel(ctx)
}

func (a *app) stopCommand() *cobra.Command {
	return a.reporting(a.command("stop", "Stop the model, and free its memory", cobra.NoArgs, func(ctx context.Context, _ []string) error {
		if err := a.StopModel(ctx); err != nil {
			return err
		}
		status, err := a.Status(ctx)
		if err != nil {
			return err
		}
		return a.report(status, func() { a.print("The model is stopped.") })
	}))
}
