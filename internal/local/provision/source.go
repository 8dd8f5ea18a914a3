package provision

import (
	"context"
	"errors"
	"fmt"

	"perch/internal/home"
	"perch/internal/local/engine"
)

// errAbsent means that a source has no engine. The user is not told of that.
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
func (p *Provisioner) sources(backend string) []source {
	sources := []source{
		p.pathSource(engine.LlamaCpp), p.pathSource(engine.Ollama),
		p.cachedReleaseSource(backend), p.latestReleaseSource(backend),
	}
	switch {
	case backend != engine.Vulkan:
		sources = append(sources, p.condaSource(engine.Ollama, backend), p.condaSource(engine.LlamaCpp, backend))
	case p.Machine.Vulkan != nil: // this build is too large to fetch unless a device is known
		sources = append(sources, p.condaSource(engine.LlamaCpp, backend))
	}
	return sources
}

// inspect gets a source's engine and runs it once, since a build may need libraries that this system lacks.
func (p *Provisioner) inspect(ctx context.Context, from source) candidate {
	if found, known := p.tried[from.name]; known {
		return found
	}
	found := candidate{source: from.name, program: engine.Program{Kind: from.kind, Env: p.Env}}
	found.program.Path, found.err = from.get(ctx)
	if found.err == nil {
		found.build, found.err = found.program.Inspect(ctx)
	}
	if p.tried == nil {
		p.tried = map[string]candidate{}
	}
	p.tried[from.name] = found
	return found
}

func (p *Provisioner) overrideSource() source {
	return source{name: "the engine in PERCH_ENGINE", kind: engine.KindOf(p.Override), get: func(context.Context) (string, error) {
		path, err := home.Abs(p.Override)
		if err == nil {
			path, err = p.Env.LookPath(path)
		}
		if err != nil {
			if onPath, pathErr := p.Env.LookPath(p.Override); pathErr == nil {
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

func (p *Provisioner) pathSource(kind engine.Kind) source {
	return source{name: fmt.Sprintf("the %s on PATH", programName(kind)), kind: kind, get: func(context.Context) (string, error) {
		path, err := p.Env.LookPath(programName(kind))
		if err != nil {
			return "", errAbsent
		}
		return path, nil
	}}
}

// Installed returns the engine whose limits decide which models are supported,
// without fetching anything: the one in PERCH_ENGINE, else a llama.cpp that is
// on PATH or was fetched before.
func (p *Provisioner) Installed(ctx context.Context) (engine.Program, bool) {
	sources := []source{p.overrideSource()}
	if p.Override == "" {
		sources = []source{p.pathSource(engine.LlamaCpp)}
		for _, backend := range p.backends(Auto) {
			sources = append(sources, p.cachedReleaseSource(backend))
		}
	}
	for _, from := range sources {
		if path, err := from.get(ctx); err == nil {
			return engine.Program{Kind: from.kind, Path: path, Env: p.Env}, true
		}
	}
	return engine.Program{}, false
}
