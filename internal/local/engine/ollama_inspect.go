package engine

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"perch/internal/local/hardware"
	"perch/internal/plain"
	"perch/internal/proc"
)

// The 0.x series of Ollama: the first that has Gemma 4, the newest of the
// formats below, and the last that is known to convert safetensors.
const (
	firstUsableMinor   = 20
	lastImportingMinor = 24
)

func inspectOllama(ctx context.Context, program Program) (Build, error) {
	scratch, err := os.MkdirTemp("", "perch-ollama-")
	if err != nil {
		return Build{}, err
	}
	defer os.RemoveAll(scratch)
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	// It answers only after it has logged the devices that it found.
	p, err := serveOllama(ctx, program, scratch, proc.Env{"OLLAMA_VULKAN": "1"}, nil)
	if err != nil {
		return Build{}, err
	}
	answer, err := p.fetch(ctx, "/api/version", nil)
	p.Stop()
	// Ollama loads the kernels that suit the CPU.
	build := Build{Vectors: true, Version: answer.Get("version").Str, GPUs: parseOllamaDevices(p.recent.Lines())}
	var minor int
	if n, _ := fmt.Sscanf(build.Version, "0.%d", &minor); n == 1 {
		build.Imports = minor <= lastImportingMinor
		build.Outdated = minor > 0 && minor < firstUsableMinor // a build from source says 0.0.0
	}
	return build, err
}

var ollamaDevice = plain.Pattern(`msg="inference compute".* library=(\w+).* description=(?:"([^"]*)"|(\S*))`)

func parseOllamaDevices(log []string) (devices []Device) {
	for _, line := range log {
		match := ollamaDevice().FindStringSubmatch(line)
		if match == nil {
			continue
		}
		device := Device{Backend: strings.ToLower(match[1]), Name: match[2] + match[3]}
		if device.Backend != CPU && !hardware.IsSoftware(device.Name) {
			devices = append(devices, device)
		}
	}
	return devices
}

const qwen35Renderer = "qwen3.5"

// ollamaRenderer names Ollama's built-in chat format for a model, if it has
// one. Ollama cannot run the Jinja template in a GGUF file.
func ollamaRenderer(model Traits) string {
	switch {
	case model.Architecture == "qwen35" || model.Architecture == "qwen35moe":
		return qwen35Renderer
	case model.Architecture == "qwen3moe" && strings.Contains(strings.ToLower(model.Name), "coder"):
		return "qwen3-coder"
	case model.Architecture == "gemma4":
		return "gemma4"
	default:
		return ""
	}
}

// OllamaLacks says why no Ollama can run a model, or returns "" if one can.
func OllamaLacks(model Traits) string {
	classic := []string{"llama", "qwen2", "qwen3", "qwen3moe", "gemma", "gemma2", "gemma3", "phi3", "bert"}
	switch {
	case model.Split:
		return "Ollama cannot load a model that is split over several files"
	case model.Paged:
		return "Ollama cannot page a model's experts from disk"
	case model.Architecture != "" && ollamaRenderer(model) == "" && !slices.Contains(classic, model.Architecture):
		return "Ollama lacks the architecture " + model.Architecture + ", or its chat format"
	default:
		return ""
	}
}
