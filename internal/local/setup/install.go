package setup

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/dustin/go-humanize"

	"perch/internal/local/catalog"
	"perch/internal/local/hub"
	"perch/internal/local/supply"
	"perch/internal/logfile"
	"perch/internal/transport"
)

// installer is one run of [Job.Install].
type installer struct {
	*Job
	advisor  *Advisor
	options  Options
	buildLog *logfile.File
}

// Install takes the home to a model that can start. The earlier model's record
// is replaced only at the end, so it stays usable until then. options must be
// normalized. If the caller will start the model, the job is not yet [Ready]:
// whoever polls for the end of an install would stop too soon.
func (j *Job) Install(ctx context.Context, options Options, willStart bool) (*Record, error) {
	if unfinished := j.earlier.Unfinished; unfinished != nil && (options.Model == "" || options.Model == unfinished.Model) && options.Dir == "" {
		options.Model, options.Dir, options.ModelDir = unfinished.Model, unfinished.Dir, cmp.Or(options.ModelDir, unfinished.ModelDir)
	}
	advisor, err := NewAdvisor(ctx, j.home, options.Dir)
	if err != nil {
		return nil, err
	}
	buildLog, err := logfile.Open(j.home.Log("build"))
	if err != nil {
		return nil, err
	}
	defer buildLog.Close()
	in := &installer{Job: j, advisor: advisor, options: options, buildLog: buildLog}
	advisor.supplier.Log = buildLog
	advisor.supplier.Say = func(format string, args ...any) { j.enter(Build, format, args...) }
	advisor.hub.Retry.Notify = func(message string) { j.say("%s", message) }

	record, err := in.installAny(ctx)
	if err != nil {
		return nil, err
	}
	if err := record.save(j.home); err != nil {
		return nil, err
	}
	j.update(func(s *jobState) { s.Unfinished = nil })
	if willStart {
		j.enter(Build, "Loading %s…", record.Model)
	} else {
		j.conclude(Ready, j.say("Installed %s; start it with `perch start`.", record.Model))
	}
	return record, nil
}

// Started notes that the installed model answers.
func (j *Job) Started(record *Record) {
	j.note("started " + record.Model)
	j.conclude(Started, record.Model+" is installed, and was started.")
}

// installAny installs the named model, else the installed one again, else the
// recommended one or, should the hub refuse that, the starter.
func (in *installer) installAny(ctx context.Context) (*Record, error) {
	installed := in.advisor.installed
	if in.options.Model == "" && installed.Model != "" {
		record, err := in.install(ctx, installed.Model, "Model")
		if err == nil {
			record.InPlaceOf = installed.InPlaceOf
		}
		return record, err
	}
	if in.options.Model != "" {
		return in.install(ctx, in.options.Model, "Model")
	}
	recommended := catalog.Recommend(in.advisor.judgeCatalog(ctx))
	record, err := in.install(ctx, recommended, "Recommended")
	refusal, refused := errors.AsType[*hub.RefusedError](err)
	if !refused || recommended == catalog.Starter {
		return record, err
	}
	in.say("%s cannot be had: %s.", recommended, refusal.Why)
	in.say("The starter model can take its place. It is a small model: enough to try perch, but often wrong, and clumsy with tools.")
	if record, err = in.install(ctx, catalog.Starter, "Instead"); err == nil {
		record.InPlaceOf = recommended
	}
	return record, err
}

// install takes one model all the way. label introduces it to the user.
func (in *installer) install(ctx context.Context, name, label string) (*Record, error) {
	c, err := in.advisor.find(name, in.options.ModelDir)
	if err != nil {
		return nil, err
	}
	if label != "Instead" {
		in.say("This machine: %s.", in.advisor.Machine.Summary)
	}
	fit, err := in.agree(ctx, &c, label)
	if err != nil {
		return nil, err
	}
	in.update(func(s *jobState) { s.Unfinished = &target{in.options.Model, in.advisor.dir, in.options.ModelDir} })

	// The engine comes first, so that nothing is downloaded for a model that cannot run.
	choice, err := in.advisor.supplier.Choose(ctx, supply.Need{Model: traitsOf(c.model), Engine: in.options.Engine, Backend: in.options.Backend})
	if err != nil {
		return nil, err
	}
	in.enter(Build, "Engine: %s.", choice.Why)
	if choice.GPUAdvice != "" {
		in.say("%s", choice.GPUAdvice)
	}
	weights := hub.Shards(c.model.Path)
	if c.model.Path == "" {
		if err := in.obtain(ctx, c, choice); err != nil {
			return nil, err
		}
		weights = c.folder.gguf()
		if c.model, err = measure(c.model, weights); err != nil {
			return nil, err
		}
		fit = in.advisor.judge(ctx, c)
	}
	return in.describe(c, weights, fit, choice), nil
}

// agree proposes a candidate, resolves it, and gets the user's consent to its download.
func (in *installer) agree(ctx context.Context, c *candidate, label string) (catalog.Fit, error) {
	propose := func(fit catalog.Fit) {
		size := fmt.Sprintf("a download of %s into %s", humanize.Bytes(uint64(c.model.DownloadGB*1e9)), c.folder.dir)
		if fit.Installed {
			size = "which is on disk"
		}
		in.say("%s: %s, %s (%s).", label, c.model.ID, size, fit.Reason)
	}
	// What the catalog knows is said, and refused if need be, before the hub is asked.
	listed := c.model.DownloadGB > 0
	if listed {
		fit := in.advisor.judge(ctx, *c)
		if err := in.refuse(fit, false); err != nil {
			return fit, err
		}
		propose(fit)
	}
	if err := in.advisor.resolve(ctx, c); err != nil {
		return catalog.Fit{}, err
	}
	fit := in.advisor.judge(ctx, *c)
	if err := in.refuse(fit, true); err != nil {
		return fit, err
	}
	if !listed {
		propose(fit)
	}
	if warning := in.advisor.Machine.Disk.Warning; warning != "" {
		in.say("Warning: %s.", warning)
	}
	toFetch := totalSize(c.folder.files()) - c.folder.onDisk()
	if toFetch == 0 || c.folder.complete() {
		return fit, nil
	}
	agreed, err := in.ui.Confirm(ctx, fmt.Sprintf("Download %s (%s)?", c.model.ID, humanize.Bytes(uint64(toFetch))))
	if !agreed {
		return fit, notAgreed{cmp.Or(err, errDeclined)}
	}
	return fit, nil
}

// refuse stops a model that does not fit. The disk is judged only by exact
// sizes, and whether an engine can run it is left to the engine.
func (in *installer) refuse(fit catalog.Fit, exact bool) error {
	switch {
	case fit.Status == catalog.NeedsRAM:
		return fmt.Errorf("%s %s; choose a smaller model from `perch models`", fit.ID, fit.Reason)
	case fit.Status == catalog.NeedsDisk && exact:
		return fmt.Errorf("%s %s; free some space, or choose another folder with --dir", fit.ID, fit.Reason)
	default:
		return nil
	}
}

func (in *installer) describe(c candidate, weights []string, fit catalog.Fit, choice supply.Choice) *Record {
	earlier := in.advisor.installed
	record := &Record{
		Model: c.model.ID, Dir: in.advisor.dir, ModelDir: c.folder.dir, Weights: weights, Traits: traitsOf(c.model),
		Context: fit.Context, MemoryGB: fit.RAMGoodGB,
		Engine: choice.Kind, EnginePath: choice.Path, EngineVersion: choice.Version, EngineReason: choice.Why,
		EngineOverride: in.advisor.supplier.Override, Backend: choice.Backend, Device: choice.Device, GPUAdvice: choice.GPUAdvice,
		Environment: earlier.Environment.With(engineSettings()),
		Host:        cmp.Or(in.options.Host, earlier.Host, transport.Loopback), Port: cmp.Or(in.options.Port, earlier.Port),
	}
	if c.folder.Projector != nil {
		record.Projector = c.folder.path(c.folder.Projector.Path)
	}
	return record
}
