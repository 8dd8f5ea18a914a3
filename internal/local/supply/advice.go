package supply

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strings"

	"perch/internal/local/engine"
	"perch/internal/local/hardware"
)

// engineAdvice says how to get an engine by hand.
func engineAdvice(goos string) string {
	command := map[string]string{"darwin": "brew install llama.cpp", "windows": "winget install llama.cpp"}[goos]
	if command == "" {
		return "install an engine with `curl -fsSL https://ollama.com/install.sh | sh` (or put micromamba on PATH, and perch fetches one), and run the command again"
	}
	return "install an engine with `" + command + "`, and run the command again"
}

// thisSystem returns the text of /etc/os-release, if there is one.
func thisSystem() string {
	text, _ := os.ReadFile("/etc/os-release")
	return string(text)
}

// driverCommands installs a backend's driver, by the id of a Linux family.
var driverCommands = []struct{ family, cuda, vulkan string }{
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
	var command string
	for _, commands := range driverCommands {
		if commands.family == "" || slices.Contains(families, commands.family) {
			command = cmp.Or(command, map[string]string{engine.CUDA: commands.cuda, engine.Vulkan: commands.vulkan}[backend])
		}
	}
	return fmt.Sprintf("to use the GPU through %s, first run: %s", backend, command)
}
