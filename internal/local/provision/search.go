package provision

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"perch/internal/local/engine"
)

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
		s.passOver(lacks)
		if s.need.Engine != Auto {
			s.unsupported = lacks
		}
		return offer{}, false
	}
	found = s.obtain(ctx, from)
	switch {
	case errors.Is(found.err, errAbsent):
		return found, false
	case found.err != nil:
		s.passOver(found.err.Error())
		return found, false
	case found.build.Outdated:
		s.passOver(fmt.Sprintf("%s is too old (%s)", found.source, found.build.Version))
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
		return Choice{}, Unsupported(lacks)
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
	choice := Choice{Program: found.program, Version: found.build.Version, Backend: gpu.Backend, Device: gpu.Name, Slow: s.isSlow(found)}
	switch {
	case gpu.Backend != engine.CPU:
		choice.Why = fmt.Sprintf("%s uses the GPU, %s, through %s", found.source, gpu.Name, gpu.Backend)
	case choice.Slow:
		choice.Why = found.source + " can run this model, though slowly: its build uses none of this CPU's vector instructions"
	case found.build.Vectors && s.Machine.CPU.HasVectors():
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
		return Unsupported(s.unsupported)
	case strings.Contains(reasons, " is full") || strings.Contains(reasons, "no space left"):
		return fmt.Errorf("no engine could be fetched (%s); free some space in %s, and run the command again", reasons, s.Dir)
	case s.need.Backend != Auto && s.need.Backend != engine.CPU:
		mend := "use --backend auto"
		if s.Machine.Accelerator() == nil && len(s.Machine.GraphicsVendors) == 0 {
			mend = "no GPU was found, so " + mend
		} else if advice := gpuAdvice(s.Machine, thisSystem(), s.need.Backend); advice != "" {
			mend += ", or " + advice
		}
		return fmt.Errorf("no engine can use %s here (%s); %s", s.need.Backend, reasons, mend)
	case strings.Contains(reasons, "libgomp"):
		return fmt.Errorf("no engine runs here (%s); install OpenMP's library, as with `sudo apt install libgomp1`, and run the command again", reasons)
	default:
		return fmt.Errorf("no engine could be fetched (%s); check the network, or %s", reasons, engineAdvice(s.Machine.OS))
	}
}
