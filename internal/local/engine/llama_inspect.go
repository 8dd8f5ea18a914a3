package engine

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"time"

	"perch/internal/httpx"
	"perch/internal/local/gguf"
	"perch/internal/local/hardware"
	"perch/internal/watch"
)

func inspectLlama(ctx context.Context, program Program) (Build, error) {
	out, err := program.output(ctx, "--version")
	if err == nil && out == "" {
		err = errors.New("it prints no version, so it is not llama-server")
	}
	if err != nil {
		return Build{}, err
	}
	var build Build
	if _, rest, found := strings.Cut(out, "version: "); found {
		build.Version, _, _ = strings.Cut(rest, "\n")
	}
	devices, _ := program.output(ctx, "--list-devices")
	build.GPUs = parseLlamaDevices(devices)
	build.Vectors, build.PlainCPU = readVectors(loadStub(ctx, program, "llama", verbose...))
	return build, nil
}

// parseLlamaDevices reads lines such as "  CUDA0: NVIDIA T4 (15095 MiB, 14992 MiB free)".
func parseLlamaDevices(out string) (devices []Device) {
	_, list, _ := strings.Cut(out, "Available devices:")
	for line := range strings.Lines(list) {
		id, name, found := strings.Cut(strings.TrimSpace(line), ": ")
		memory := strings.LastIndex(name, " (")
		if !found || memory < 0 || hardware.IsSoftware(name) {
			continue
		}
		switch backend := strings.ToLower(strings.TrimRight(id, "0123456789")); backend {
		case "mtl":
			devices = append(devices, Device{Metal, name[:memory]})
		case CUDA, Vulkan, Metal, "rocm", "sycl":
			devices = append(devices, Device{backend, name[:memory]})
		}
	}
	return devices
}

// readVectors reads the system_info line. Of a build that prints none, neither is known.
func readVectors(out string) (has, lacks bool) {
	_, rest, found := strings.Cut(out, "system_info:")
	features, _, _ := strings.Cut(rest, "\n")
	has = slices.ContainsFunc([]string{"AVX2 = 1", "AVX512 = 1", "NEON = 1"}, func(feature string) bool {
		return strings.Contains(features, feature)
	})
	return has, found && !has
}

func llamaLacks(ctx context.Context, program Program, model Traits) string {
	if model.Architecture != "" && strings.Contains(loadStub(ctx, program, model.Architecture), "unknown model architecture") {
		return "this build of llama.cpp lacks the architecture " + model.Architecture
	}
	return ""
}

// loadStub has the engine fail to load an empty model, and returns all that it
// printed on the way: its instruction sets, and whether it knows the architecture.
func loadStub(ctx context.Context, program Program, architecture string, flags ...string) (out string) {
	// llama-server logs from another thread, and on a busy machine often exits before that has finished.
	for range 8 {
		var exited bool
		out, exited = loadStubOnce(ctx, program, architecture, flags)
		if !exited || strings.Contains(out, loadFailure) {
			break
		}
	}
	return out
}

func loadStubOnce(ctx context.Context, program Program, architecture string, flags []string) (out string, exited bool) {
	port, err := httpx.FreePort()
	if err != nil {
		return "", false
	}
	stub, err := os.CreateTemp("", "perch-stub-*.gguf")
	if err != nil {
		return "", false
	}
	defer os.Remove(stub.Name())
	_, _ = stub.Write(gguf.Encode(map[string]any{"general.architecture": architecture}))
	_ = stub.Close()
	// A build that loads lazily would serve the stub for ever.
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	probe := process{port: port}
	context.AfterFunc(ctx, watch.Every(200*time.Millisecond, func() {
		if _, err := probe.fetch(ctx, "/health", nil); err == nil {
			cancel()
		}
	}))
	out, err = program.output(ctx, append([]string{"--model", stub.Name(), "--host", httpx.Loopback, "--port", strconv.Itoa(port)}, flags...)...)
	_, exited = errors.AsType[*exec.ExitError](err)
	return out, exited
}
