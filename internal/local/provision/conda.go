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

func (s *Supplier) condaSource(kind engine.Kind, backend string) source {
	name, spec := "conda-forge's Ollama", "ollama="+ollamaSeries+".*"
	if kind == engine.LlamaCpp {
		name, spec = "conda-forge's llama.cpp", "llama.cpp=*"
	}
	if s.Machine.OS == "darwin" {
		backend = engine.CPU // the default build there has Metal too
	} else {
		spec += "=" + backend + "*"
	}
	if backend != engine.CPU {
		name += " for " + backend
	}
	prefix := filepath.Join(s.Dir, fmt.Sprintf("conda-%s-%s", kind, backend))
	return source{name: name, kind: kind, plainCPU: kind == engine.LlamaCpp, get: func(ctx context.Context) (string, error) {
		// A conda environment cannot be moved into place, so a mark says that it is whole.
		whole := filepath.Join(prefix, ".perch-complete")
		if _, err := os.Stat(whole); err != nil {
			if err := s.createEnvironment(ctx, name, prefix, spec); err != nil {
				return "", err
			}
			if err := statefile.WriteFile(whole, nil); err != nil {
				return "", err
			}
		}
		return s.Env.WithPath(filepath.Join(prefix, "bin"), filepath.Join(prefix, "Library", "bin")).LookPath(programName(kind))
	}}
}

func (s *Supplier) createEnvironment(ctx context.Context, name, prefix, spec string) error {
	tool, err := s.findConda()
	if err != nil {
		return err
	}
	if err := errors.Join(os.RemoveAll(prefix), os.MkdirAll(s.Dir, 0o700)); err != nil {
		return err
	}
	s.Say("Fetching %s with %s…", name, filepath.Base(tool))
	var recent logfile.Recent
	cmd := exec.Command(tool, "create", "--yes", "--prefix", prefix, "--override-channels", "--channel", "conda-forge", spec)
	cmd.Env = s.Env.With(proc.Inherit("CONDA*", "MAMBA*")).List()
	cmd.Stdout = io.MultiWriter(s.Log, &recent)
	cmd.Stderr = cmd.Stdout
	if err := proc.Run(ctx, cmd); err != nil {
		_ = os.RemoveAll(prefix)
		return fmt.Errorf("%s could not fetch from conda-forge: %s", filepath.Base(tool), condaCause(recent.Lines(), err))
	}
	return nil
}

func (s *Supplier) findConda() (string, error) {
	// A shell hook hides these tools behind functions, and leaves their paths in variables.
	for _, tool := range []string{"micromamba", "mamba", "conda", os.Getenv("MAMBA_EXE"), os.Getenv("CONDA_EXE")} {
		if path, err := s.Env.LookPath(tool); err == nil {
			return path, nil
		}
	}
	return "", errNoConda
}

// condaCause sums up a failure; the whole output is in the build log.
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
