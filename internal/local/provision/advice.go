package provision

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"perch/internal/local/engine"
	"perch/internal/local/hardware"
)

// engineAdvice says how to get an engine by hand.
func engineAdvice(goos string) string {
	how := "`curl -fsSL https://ollama.com/install.sh | sh` (or put micromamba on PATH, and perch fetches one)"
	switch goos {
	case "darwin":
		how = "`brew install llama.cpp`"
	case "windows":
		how = "`winget install llama.cpp`"
	}
	return "install an engine with " + how + ", and run the command again"
}

// thisSystem returns the text of /etc/os-release, if there is one.
func thisSystem() string {
	text, _ := os.ReadFile("/etc/os-release")
	return string(text)
}

// driverCommand installs each backend's driver on a family of Linux systems.
type driverCommand struct{ family, cuda, vulkan string }

// driverCommands end with those for any other family.
var driverCommands = []driverCommand{
	{"ubuntu", "sudo ubuntu-drivers install", "sudo apt install libvulkan1 mesa-vulkan-drivers vulkan-tools"},
	{"fedora", "sudo dnf install akmod-nvidia xorg-x11-drv-nvidia-cuda", "sudo dnf install vulkan-loader mesa-vulkan-drivers vulkan-tools"},
	{"arch", "sudo pacman -S nvidia-open nvidia-utils", "sudo pacman -S vulkan-icd-loader vulkan-radeon vulkan-intel vulkan-tools"},
	{"", "sudo apt install nvidia-driver", "sudo apt install libvulkan1 mesa-vulkan-drivers vulkan-tools"},
}

// gpuAdvice names the package that would let an engine use a GPU through
// backend, or through the best one if that is empty. perch never runs it.
func gpuAdvice(m hardware.Machine, osRelease, backend string) string {
	if backend == "" {
		switch {
		case !m.NVIDIADriver && slices.Contains(m.GraphicsVendors, "nvidia"):
			backend = engine.CUDA
		case m.NVIDIADriver || m.Vulkan != nil || len(m.GraphicsVendors) > 0:
			backend = engine.Vulkan
		}
	}
	if m.OS != "linux" || backend != engine.CUDA && backend != engine.Vulkan {
		return ""
	}
	var families []string
	for line := range strings.Lines(osRelease) {
		if key, value, _ := strings.Cut(line, "="); key == "ID" || key == "ID_LIKE" {
			families = append(families, strings.Fields(strings.ReplaceAll(value, `"`, ""))...)
		}
	}
	i := slices.IndexFunc(driverCommands, func(d driverCommand) bool { return d.family == "" || slices.Contains(families, d.family) })
	command := driverCommands[i].vulkan
	if backend == engine.CUDA {
		command = driverCommands[i].cuda
	}
	return fmt.Sprintf("to use the GPU through %s, first run: %s", backend, command)
}
