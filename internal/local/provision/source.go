package provision

import (
	"context"
	"errors"
	"fmt"

	"perch/internal/home"
	"perch/internal/local/engine"
)

// errAbsent is a source's way to say that it has nothing, which needs no mention.
var errAbsent = errors.New("not there")

// source is one place that an engine may come from.
type source struct {
	// name identifies the source, and reads as the subject of a sentence.
	name string
	kind engine.Kind
	// plainCPU says that its builds are known to lack vector instructions.
	plainCPU bool
	get      func(context.Context) (path string, err error)
}

// sources lists where an engine for a backend may come from, in order.
func (s *Supplier) sources(backend string) []source {
	sources := []source{
		s.pathSource(engine.LlamaCpp), s.pathSource(engine.Ollama),
		s.keptReleaseSource(backend), s.latestReleaseSource(backend),
	}
	switch {
	case backend != engine.Vulkan:
		sources = append(sources, s.condaSource(engine.Ollama, backend), s.condaSource(engine.LlamaCpp, backend))
	case s.Machine.Vulkan != nil: // too large to fetch on a guess
		sources = append(sources, s.condaSource(engine.LlamaCpp, backend))
	}
	return sources
}

// obtain gets a source's engine and runs it, since a build may need libraries that this system lacks.
func (s *Supplier) obtain(ctx context.Context, from source) offer {
	if found, known := s.tried[from.name]; known {
		return found
	}
	found := offer{source: from.name, program: engine.Program{Kind: from.kind, Env: s.Env}}
	found.program.Path, found.err = from.get(ctx)
	if found.err == nil {
		found.build, found.err = found.program.Inspect(ctx)
	}
	if s.tried == nil {
		s.tried = map[string]offer{}
	}
	s.tried[from.name] = found
	return found
}

func (s *Supplier) overrideSource() source {
	return source{name: "the engine in PERCH_ENGINE", kind: engine.KindOf(s.Override), get: func(context.Context) (string, error) {
		path, err := home.Abs(s.Override)
		if err == nil {
			path, err = s.Env.LookPath(path)
		}
		if err != nil {
			if onPath, pathErr := s.Env.LookPath(s.Override); pathErr == nil {
				return onPath, nil
			}
		}
		return path, err
	}}
}

func programName(kind engine.Kind) string {
	if kind == engine.Ollama {
		return "ollama"
	}
	return "llama-server"
}

func (s *Supplier) pathSource(kind engine.Kind) source {
	return source{name: fmt.Sprintf("the %s on PATH", programName(kind)), kind: kind, get: func(context.Context) (string, error) {
		path, err := s.Env.LookPath(programName(kind))
		if err != nil {
			return "", errAbsent
		}
		return path, nil
	}}
}

// AtHand returns the engine whose limits decide which models are supported,
// without fetching anything: the one in PERCH_ENGINE, else a llama.cpp that is
// on PATH or was fetched before.
func (s *Supplier) AtHand(ctx context.Context) (engine.Program, bool) {
	sources := []source{s.overrideSource()}
	if s.Override == "" {
		sources = []source{s.pathSource(engine.LlamaCpp)}
		for _, backend := range s.backends(Auto) {
			sources = append(sources, s.keptReleaseSource(backend))
		}
	}
	for _, from := range sources {
		if path, err := from.get(ctx); err == nil {
			return engine.Program{Kind: from.kind, Path: path, Env: s.Env}, true
		}
	}
	return engine.Program{}, false
}
