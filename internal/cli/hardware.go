package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"perch/internal/local/hardware"
	"perch/internal/local/install"
)

func (a *app) hardwareCommand() *cobra.Command {
	var dir string
	cmd := a.command("hardware", "Show this machine's memory, disk, CPU and GPUs", cobra.NoArgs, func(ctx context.Context, _ []string) error {
		advisor, err := install.NewAdvisor(ctx, a.Home, dir)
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
