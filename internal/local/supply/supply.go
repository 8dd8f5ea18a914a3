// Package supply finds or fetches the engine that suits a machine and a model,
// with no root and no compiler.
package supply

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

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
	Why    string
	// GPUAdvice says how to get a GPU that is there but unused to work.
	GPUAdvice string
}

// UnsupportedError reports a model that none of the engines at hand can run.
type UnsupportedError struct{ Why string }

func (e *UnsupportedError) Error() string {
	return e.Why + "; choose another model (see `perch models`), or set PERCH_ENGINE to a newer llama-server"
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
	if s.Override != "" {
		return search.useOverride(ctx)
	}
	for _, backend := range s.backends(need.Backend) {
		var slow *offer
		for _, source := range s.sources(backend) {
			if slow != nil && source.plainCPU {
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
	if len(m.NVIDIA) > 0 {
		backends = append(backends, engine.CUDA)
	}
	// vulkaninfo may be missing where Vulkan works, and on Windows nothing else tells.
	if m.Vulkan != nil || len(m.NVIDIA) > 0 || slices.Contains(m.GraphicsVendors, "amd") || m.OS == "windows" {
		backends = append(backends, engine.Vulkan)
	}
	return append(backends, engine.CPU)
}

// search is one call of [Supplier.Choose].
type search struct {
	*Supplier
	need        Need
	passedOver  []string
	unsupported string
}

func (s *search) passOver(reason string) {
	if !slices.Contains(s.passedOver, reason) {
		s.passedOver = append(s.passedOver, reason)
		_, _ = fmt.Fprintln(s.Log, "passed over:", reason)
	}
}

func (s *search) try(ctx context.Context, from source, backend string) (found offer, ok bool) {
	if s.need.Engine != Auto && s.need.Engine != string(from.kind) {
		return offer{}, false
	}
	if lacks := engine.OllamaLacks(s.need.Model); from.kind == engine.Ollama && lacks != "" {
		if s.passOver(lacks); s.need.Engine != Auto {
			s.unsupported = lacks
		}
		return offer{}, false
	}
	switch found = s.obtain(ctx, from); {
	case errors.Is(found.err, errAbsent):
		return found, false
	case found.err != nil:
		s.passOver(found.err.Error())
		return found, false
	}
	if _, seen := device(found.build, backend, s.need.Backend == Auto); !seen {
		s.passOver(fmt.Sprintf("%s sees no %s device", found.source, backend))
		return found, false
	}
	if lacks := found.program.Lacks(ctx, s.need.Model); lacks != "" {
		s.unsupported = lacks
		s.passOver(found.source + ": " + lacks)
		return found, false
	}
	return found, true
}

// device finds the GPU of a backend among those that a build sees. If orAny,
// one of another backend will do: the user's own build may be for ROCm.
func device(build engine.Build, backend string, orAny bool) (engine.Device, bool) {
	if backend == engine.CPU {
		return engine.Device{Backend: engine.CPU}, true
	}
	if i := slices.IndexFunc(build.GPUs, func(d engine.Device) bool { return d.Backend == backend }); i >= 0 {
		return build.GPUs[i], true
	}
	if orAny && len(build.GPUs) > 0 {
		return build.GPUs[0], true
	}
	return engine.Device{}, false
}

func (s *search) isSlow(found offer) bool {
	return found.build.PlainCPU && s.Machine.CPU.HasVectors() && len(found.build.GPUs) == 0
}

func (s *search) useOverride(ctx context.Context) (Choice, error) {
	found := s.obtain(ctx, s.overrideSource())
	if found.err != nil {
		return Choice{}, fmt.Errorf("%w; set PERCH_ENGINE to a llama-server or an ollama that runs, or unset it", found.err)
	}
	if s.need.Engine != Auto && s.need.Engine != string(found.program.Kind) {
		return Choice{}, fmt.Errorf("PERCH_ENGINE is %s, and --engine asks for %s; leave out one of them", found.program.Kind, s.need.Engine)
	}
	if lacks := found.program.Lacks(ctx, s.need.Model); lacks != "" {
		return Choice{}, &UnsupportedError{lacks}
	}
	for _, backend := range s.backends(s.need.Backend) {
		if _, seen := device(found.build, backend, s.need.Backend == Auto); seen {
			return s.choose(found, backend), nil
		}
		s.passOver(fmt.Sprintf("it sees no %s device", backend))
	}
	return Choice{}, s.failure()
}

func (s *search) choose(found offer, backend string) Choice {
	gpu, _ := device(found.build, backend, s.need.Backend == Auto)
	if backend == engine.CPU && s.need.Backend == Auto && len(found.build.GPUs) > 0 {
		gpu = found.build.GPUs[0] // the engine sees what detection missed
	}
	choice := Choice{Program: found.program, Version: found.build.Version, Backend: gpu.Backend, Device: gpu.Name}
	switch {
	case gpu.Backend != engine.CPU:
		choice.Why = fmt.Sprintf("%s uses the GPU, %s, through %s", found.source, gpu.Name, gpu.Backend)
	case s.isSlow(found):
		choice.Why = found.source + " can run this model, though slowly: its build uses none of this CPU's vector instructions"
	case s.Machine.CPU.HasVectors():
		choice.Why = found.source + " uses this CPU's vector instructions"
	default:
		choice.Why = found.source + " runs on this CPU"
	}
	reasons := slices.DeleteFunc(slices.Clone(s.passedOver), func(r string) bool { return strings.HasPrefix(r, found.source+" uses") })
	if choice.Kind == engine.Ollama && choice.Backend == engine.CPU && s.need.Engine == Auto && strings.HasPrefix(found.source, "conda-forge") {
		reasons = append(reasons, "conda-forge's llama.cpp is built without them")
	}
	choice.Why = strings.Join(append([]string{choice.Why}, reasons...), "; ")
	if choice.Backend == engine.CPU && s.need.Backend == Auto {
		choice.GPUAdvice = gpuAdvice(s.Machine, thisSystem(), "")
	}
	return choice
}

func (s *search) failure() error {
	reasons := strings.Join(s.passedOver, "; ")
	switch {
	case s.unsupported != "":
		return &UnsupportedError{s.unsupported}
	case s.need.Backend != Auto && s.need.Backend != engine.CPU:
		mend := "use --backend auto"
		if advice := gpuAdvice(s.Machine, thisSystem(), s.need.Backend); advice != "" {
			mend += ", or " + advice
		}
		return fmt.Errorf("no engine can use %s here (%s); %s", s.need.Backend, reasons, mend)
	default:
		return fmt.Errorf("no engine could be fetched (%s); check the network, or %s", reasons, engineAdvice(s.Machine.OS))
	}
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
