// Package provision finds or fetches the engine that suits a machine and a model,
// with no root and no compiler.
package provision

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"perch/internal/local/engine"
	"perch/internal/local/hardware"
	"perch/internal/proc"
)

// Auto leaves the choice of a backend or an engine to perch.
const Auto = "auto"

// Supplier gets engines. It tries each source at most once.
type Supplier struct {
	Machine hardware.Machine
	// Env is the environment that engines run in, and whose PATH is searched.
	Env proc.Env
	// Dir is where fetched engines are kept.
	Dir string
	// Override is the path in PERCH_ENGINE, which is used as it is.
	Override string
	// ReleaseAPI replaces the address of llama.cpp's releases, for a mirror.
	ReleaseAPI string
	// InUse is the installed model's engine, which is never cleared away.
	InUse string
	// Say tells the user of a step that takes time.
	Say func(format string, args ...any)
	// Log receives the output of the tools that are run.
	Log io.Writer

	tried   map[string]offer
	release func() (release, error)
}

// Need is what the engine must be and do.
type Need struct {
	Model engine.Traits
	// NewArchitecture says that conda-forge's engines are known to be too old for it.
	NewArchitecture bool
	// Engine and Backend are a choice of the user's, or [Auto].
	Engine, Backend string
}

// Choice is an engine that runs here, and the reason for it.
type Choice struct {
	engine.Program
	Version string
	Backend string
	// Device is the GPU that the engine sees, if it is to use one.
	Device string
	// Slow says that the build leaves this CPU's vector instructions unused.
	Slow bool
	Why  string
	// GPUAdvice says how to get a GPU that is there but unused to work.
	GPUAdvice string
}

// Unsupported is the error for a model that none of the engines at hand can run.
func Unsupported(why string) error {
	return errors.New(why + "; choose another model (see `perch models`), or set PERCH_ENGINE to a newer llama-server")
}

// offer is the result of trying a source.
type offer struct {
	source  string
	program engine.Program
	build   engine.Build
	err     error
}

// Choose returns the engine for a need. Backends are tried from the fastest
// down, and an engine counts for a GPU only if it says that it sees one.
func (s *Supplier) Choose(ctx context.Context, need Need) (Choice, error) {
	search := search{Supplier: s, need: need}
	if need.NewArchitecture {
		search.unsupported = "no llama.cpp that has the architecture " + need.Model.Architecture + " could be had"
	}
	if s.Override != "" {
		return search.useOverride(ctx)
	}
	for _, backend := range s.backends(need.Backend) {
		var slow *offer
		for _, source := range s.sources(backend) {
			if source.plainCPU && (slow != nil || need.NewArchitecture) {
				continue
			}
			found, ok := search.try(ctx, source, backend)
			switch {
			case ctx.Err() != nil:
				return Choice{}, context.Cause(ctx)
			case !ok:
			case backend != engine.CPU || !search.isSlow(found) || need.Engine != Auto:
				return search.choose(found, backend), nil
			case slow == nil:
				slow = &found
				search.passOver(found.source + " uses none of this CPU's vector instructions")
			}
		}
		if slow != nil {
			return search.choose(*slow, backend), nil
		}
	}
	return Choice{}, search.failure()
}

// backends lists those worth trying, the fastest first.
func (s *Supplier) backends(wanted string) (backends []string) {
	m := s.Machine
	if wanted != Auto {
		return []string{wanted}
	}
	if m.Apple != nil {
		backends = append(backends, engine.Metal)
	}
	if m.NVIDIADriver {
		backends = append(backends, engine.CUDA)
	}
	// vulkaninfo may be missing where Vulkan works, and on Windows nothing else tells.
	if m.Vulkan != nil || m.NVIDIADriver || slices.Contains(m.GraphicsVendors, "amd") || m.OS == "windows" {
		backends = append(backends, engine.Vulkan)
	}
	return append(backends, engine.CPU)
}

// Importer returns an Ollama that converts checkpoints: the chosen engine if it can.
func (s *Supplier) Importer(ctx context.Context, chosen Choice) (engine.Program, error) {
	sources := []source{s.pathSource(engine.Ollama), s.condaSource(engine.Ollama, engine.CPU)}
	for _, found := range s.tried {
		if found.program.Path == chosen.Path && found.build.Imports {
			return found.program, nil
		}
	}
	var failure error
	for _, source := range sources {
		found := s.obtain(ctx, source)
		if found.err == nil && found.build.Imports {
			return found.program, nil
		}
		failure = found.err
	}
	return engine.Program{}, fmt.Errorf("this model has only safetensors weights, and importing them needs Ollama %s or older (%w); "+
		"install micromamba so that perch can fetch it, or choose a GGUF model", ollamaSeries, failure)
}
