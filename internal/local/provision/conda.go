package provision

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"perch/internal/local/engine"
	"perch/internal/logfile"
	"perch/internal/plain"
	"perch/internal/proc"
	"perch/internal/statefile"
)

// ollamaSeries is pinned because later releases no longer import safetensors.
const ollamaSeries = "0.24"

var errNoConda = errors.New("none of micromamba, mamba and conda is on PATH")

func (p *Provisioner) condaSource(kind engine.Kind, backend string) source {
	name, spec := "conda-forge's Ollama", "ollama="+ollamaSeries+".*"
	if kind == engine.LlamaCpp {
		name, spec = "conda-forge's llama.cpp", "llama.cpp=*"
	}
	if p.Machine.OS == "darwin" {
		backend = engine.CPU // the default build there has Metal too
	} else {
		spec += "=" + backend + "*"
	}
	if backend != engine.CPU {
		name += " for " + backend
	}
	prefix := filepath.Join(p.Dir, fmt.Sprintf("conda-%s-%s", kind, backend))
	return source{name: name, kind: kind, plainCPU: kind == engine.LlamaCpp, get: func(ctx context.Context) (string, error) {
		// A conda environment cannot be moved into place, so a marker file says that it is complete.
		whole := filepath.Join(prefix, ".perch-complete")
		if _, err := os.Stat(whole); err != nil {
			if err := p.createEnvironment(ctx, name, prefix, spec); err != nil {
				return "", err
			}
			if err := statefile.WriteFile(whole, nil); err != nil {
				return "", err
			}
		}
		return p.Env.WithPath(filepath.Join(prefix, "bin"), filepath.Join(prefix, "Library", "bin")).LookPath(programName(kind))
	}}
}

func (p *Provisioner) createEnvironment(ctx context.Context, name, prefix, spec string) error {
	tool, err := p.findConda()
	if err != nil {
		return err
	}
	if err := errors.Join(os.RemoveAll(prefix), os.MkdirAll(p.Dir, 0o700)); err != nil {
		return err
	}
	p.Say("Fetching %s with %s…", name, filepath.Base(tool))
	var recent logfile.Recent
	cmd := exec.Command(tool, "create", "--yes", "--prefix", prefix, "--override-channels", "--channel", "conda-forge", spec)
	cmd.Env = p.Env.With(proc.Inherit("CONDA*", "MAMBA*")).List()
	cmd.Stdout = io.MultiWriter(p.Log, &recent)
	cmd.Stderr = cmd.Stdout
	if err := proc.Run(ctx, cmd); err != nil {
		_ = os.RemoveAll(prefix)
		return fmt.Errorf("%s could not fetch from conda-forge: %s", filepath.Base(tool), condaCause(recent.Lines(), err))
	}
	return nil
}

func (p *Provisioner) findConda() (string, error) {
	// A shell hook hides these tools behind functions, and leaves their paths in variables.
	for _, tool := range []string{"micromamba", "mamba", "conda", os.Getenv("MAMBA_EXE"), os.Getenv("CONDA_EXE")} {
		if path, err := p.Env.LookPath(tool); err == nil {
			return path, nil
		}
	}
	return "", errNoConda
}

// condaCause sums up a failure. The whole output is in the build log.
func condaCause(output []string, exit error) string {
	said := strings.ToLower(strings.Join(output, "\n"))
	mentions := func(signs ...string) bool {
		return slices.ContainsFunc(signs, func(sign string) bool { return strings.Contains(said, sign) })
	}
	switch {
	case mentions("no space left"):
		return "the disk is full"
	case mentions("resolve host", "connect to server", "download error", "connection failed"):
		return "it cannot be reached"
	case len(output) > 0:
		return plain.Excerpt(output[len(output)-1], 160) + ", see `perch logs build`"
	default:
		return exit.Error()
	}
}
