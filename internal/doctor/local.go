package doctor

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"perch/internal/config"
	"perch/internal/local/embedding"
	"perch/internal/local/engine"
	"perch/internal/local/install"
	"perch/internal/proc"
)

const runSetup = "run `perch setup`"

// needsModel reports whether some role is routed to the local model.
func (d *doctor) needsModel() bool {
	return d.cfg != nil && slices.ContainsFunc(config.Roles(), func(role string) bool {
		route, _ := d.cfg.LLM.ChatRoute(d.cfg.LLM.Target(role))
		return route.IsLocal()
	})
}

func (d *doctor) model(context.Context) (checks []Check) {
	progress, err := install.ReadProgress(d.Home)
	switch {
	case err != nil:
		return told("model", Broken, err.Error(), runSetup)
	case progress.Running:
		return fault("model", Warning, "an install is running", "follow it with `perch status`")
	case progress.Phase == install.Failed || progress.Phase == install.Interrupted:
		checks = fault("model", Warning, "the last install did not finish: "+progress.Message, runSetup+", which goes on from there")
	}
	record, err := install.Load(d.Home)
	switch {
	case errors.Is(err, install.ErrNotInstalled) && d.needsModel():
		return append(checks, fault("model", Broken, "no model is installed, and the local one is to answer",
			"run `perch up`, or name another brain under llm.routing in config.yaml")...)
	case errors.Is(err, install.ErrNotInstalled):
		return append(checks, fine("model", "none is installed")...)
	case err == nil:
		err = record.CheckWeights()
	}
	if err != nil {
		status := Broken
		if errors.Is(err, install.ErrTouched) {
			status = Warning
		}
		return append(checks, told("model", status, err.Error(), runSetup)...)
	}
	return append(checks, fine("model", "%s, in %s", record.Model, record.Weights[0])...)
}

func (d *doctor) engine(ctx context.Context) []Check {
	record, err := install.Load(d.Home)
	if err != nil {
		return fine("engine", "none is needed without a model")
	}
	build, err := d.inspect(ctx, record.Engine, record.EnginePath, record.Environment)
	hasGPU := slices.ContainsFunc(build.GPUs, func(gpu engine.Device) bool { return gpu.Backend == record.Backend })
	switch {
	case err != nil:
		return fault("engine", Broken, err.Error(), runSetup+", which finds or fetches another")
	case build.Outdated:
		return fault("engine", Broken, fmt.Sprintf("%s is too old (%s)", record.EnginePath, build.Version), "upgrade it, or "+runSetup)
	case record.Backend != engine.CPU && !hasGPU:
		return fault("engine", Broken, fmt.Sprintf("%s no longer sees a %s device", record.Engine, record.Backend), "mend the GPU's driver, or "+runSetup+" to choose again")
	case record.GPUAdvice != "":
		return fault("engine", Warning, fmt.Sprintf("%s %s runs on the CPU, and leaves the GPU unused", record.Engine, build.Version), record.GPUAdvice)
	}
	return fine("engine", "%s %s on %s, at %s", record.Engine, build.Version, record.Backend, record.EnginePath)
}

// inspect runs an engine, without a model.
func (d *doctor) inspect(ctx context.Context, kind engine.Kind, path string, settings proc.Env) (engine.Build, error) {
	if _, err := os.Stat(path); err != nil {
		return engine.Build{}, errors.New(path + " is gone")
	}
	env, _ := config.ChildEnv(d.Home) // its fault is that of the settings
	return engine.Program{Kind: kind, Path: path, Env: env.With(settings)}.Inspect(ctx)
}

func (d *doctor) search(ctx context.Context) []Check {
	switch {
	case d.cfg == nil:
		return nil
	case d.cfg.Search.IsOff():
		return fine("search", "by words alone, as config.yaml says")
	case !d.cfg.Search.IsLocal():
		endpoint, err := embedding.EndpointOf(d.cfg)
		if err == nil {
			ctx, cancel := context.WithTimeout(ctx, patience)
			defer cancel()
			_, err = endpoint.Embed(ctx, []string{"hello"})
		}
		if err != nil {
			return told("search", Broken, err.Error(), "mend that backend, or set search.embeddings to local in config.yaml")
		}
		return fine("search", "by words and by meaning, through %s", d.cfg.Search.Embeddings)
	}
	switch model, err := install.LoadEmbedding(d.Home); {
	case err == nil:
		return fine("search", "by words and by meaning, with %s", install.EmbeddingRepo)
	case !errors.Is(err, install.ErrNoEmbedding):
		return told("search", Broken, err.Error(), "run `perch tools index`")
	case model.Agreed:
		return fine("search", "by words, until there are many tools and the embedding model is fetched")
	case len(d.cfg.MCP.Servers) == 0:
		return fine("search", "by words alone")
	default:
		return fault("search", Warning, "by words alone, which finds the right one of many tools less often", "run `perch tools index`")
	}
}
