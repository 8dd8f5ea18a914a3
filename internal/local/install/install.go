package install

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"

	"github.com/dustin/go-humanize"

	"perch/internal/httpx"
	"perch/internal/local/catalog"
	"perch/internal/local/engine"
	"perch/internal/local/hardware"
	"perch/internal/local/hub"
	"perch/internal/local/provision"
	"perch/internal/logfile"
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
// normalized. willStart says that the caller goes on to start the model.
func (j *Job) Install(ctx context.Context, options Options, willStart bool) (*Record, error) {
	options.resume(j.earlier.Unfinished)
	advisor, err := newAdvisor(ctx, j.home, options.Dir, options.Delegated)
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
	j.replaced = advisor.installed
	if err := record.save(j.home); err != nil {
		return nil, err
	}
	j.update(func(s *jobState) { s.Unfinished = nil })
	if willStart {
		j.enter(Ready, "Loading %s…", record.Model)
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

// Revert makes the earlier model the installed one again, after the new one has
// failed to load, and returns its name. It returns "" if there was none.
func (j *Job) Revert() (model string) {
	if len(j.replaced.Weights) == 0 || j.replaced.Missing() != "" || j.replaced.save(j.home) != nil {
		return ""
	}
	return j.replaced.Model
}

// installAny installs the named model, else the installed one again, else the
// recommended one or, should the hub refuse that, the starter.
func (in *installer) installAny(ctx context.Context) (*Record, error) {
	installed := in.advisor.installed
	in.say("This machine: %s.", in.advisor.Machine.Summary)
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
	if err := in.agree(ctx, &c, label); err != nil {
		return nil, err
	}
	// The engine comes first, so that nothing is downloaded for a model that cannot run.
	need := provision.Need{Model: in.traits(c, in.advisor.Machine), NewArchitecture: c.model.NewArchitecture, Engine: in.options.Engine, Backend: in.options.Backend}
	choice, err := in.advisor.supplier.Choose(ctx, need)
	if err != nil {
		return nil, err
	}
	in.enter(Build, "Engine: %s.", choice.Why)
	if choice.GPUAdvice != "" {
		in.say("%s", choice.GPUAdvice)
	}
	machine := in.advisor.asUsedBy(choice)
	if err := in.checkFit(c, machine); err != nil {
		return nil, fmt.Errorf("on the %s backend, %w", choice.Backend, err)
	}

	in.update(func(s *jobState) { s.Unfinished = &target{in.options.Model, in.advisor.dir, in.options.ModelDir} })
	weights := hub.Shards(c.model.Path)
	if c.model.Path == "" {
		if err := in.obtain(ctx, c, choice); err != nil {
			return nil, err
		}
		weights = c.folder.gguf()
		if c.model, err = measure(c.model, weights); err != nil {
			return nil, err
		}
	}
	return in.describe(c, weights, machine, choice), nil
}

// agree proposes a candidate, resolves it, and gets the user's consent to its download.
func (in *installer) agree(ctx context.Context, c *candidate, label string) error {
	// What the catalog knows is said before the hub is asked.
	listed := c.model.DownloadGB > 0
	if listed {
		if err := in.propose(ctx, *c, label); err != nil {
			return err
		}
	}
	err := in.advisor.resolve(ctx, c)
	if err == nil && !listed {
		err = in.propose(ctx, *c, label)
	}
	if err != nil {
		return err
	}
	if err := in.checkFit(*c, in.advisor.Machine); err != nil {
		return err
	}
	if warning := in.advisor.Machine.Disk.Warning; warning != "" {
		in.say("Warning: %s.", warning)
	}
	toFetch := totalSize(c.folder.files()) - c.folder.onDisk()
	if toFetch == 0 || c.folder.complete() {
		return nil
	}
	size := humanize.Bytes(uint64(toFetch))
	if c.folder.Projector != nil {
		size += ", with its vision projector"
	}
	question := fmt.Sprintf("Download %s (%s)?", c.model.ID, size)
	if agreed, err := in.ui.Confirm(ctx, question); !agreed {
		return notAgreed{cmp.Or(err, errDeclined)}
	}
	return nil
}

// propose says what would be installed, unless it is hopeless. An engine that
// perch chooses may yet be replaced by one that can run the model.
func (in *installer) propose(ctx context.Context, c candidate, label string) error {
	fit := in.advisor.judge(ctx, c)
	if fit.Status == catalog.Unsupported && in.advisor.supplier.Override != "" {
		return provision.Unsupported(fit.Reason)
	}
	// The disk is judged later, by exact sizes and by what is there already.
	roomy := in.advisor.Machine
	roomy.Disk.FreeGB = math.Inf(1)
	if err := in.checkFit(candidate{c.model, &folder{}}, roomy); err != nil {
		return err
	}
	size := fmt.Sprintf("a download of %s into %s", humanize.Bytes(uint64(c.model.DownloadGB*1e9)), c.folder.dir)
	if fit.Installed {
		size = "which is on disk"
	}
	in.say("%s: %s, %s (%s).", label, c.model.ID, size, fit.Reason)
	return nil
}

// checkFit stops a model that is too large for the memory or the disk.
func (in *installer) checkFit(c candidate, machine hardware.Machine) error {
	if in.options.Force {
		machine.Memory.TotalGB = math.MaxFloat32
	}
	switch fit := in.advisor.judgeOn(machine, c, ""); fit.Status {
	case catalog.NeedsRAM:
		return fmt.Errorf("%s %s; choose a smaller model from `perch models`", fit.ID, fit.Reason)
	case catalog.NeedsDisk:
		return fmt.Errorf("%s %s; free some space, or choose another folder with --dir", fit.ID, fit.Reason)
	default:
		return nil
	}
}

func (in *installer) traits(c candidate, machine hardware.Machine) engine.Traits {
	traits := traitsOf(c.model)
	traits.Paged = in.advisor.judgeOn(machine, c, "").Paged
	return traits
}

func (in *installer) describe(c candidate, weights []string, machine hardware.Machine, choice provision.Choice) *Record {
	fit := in.advisor.judgeOn(machine, c, "")
	earlier := in.advisor.installed
	record := &Record{
		Model: c.model.ID, Dir: in.advisor.dir, ModelDir: c.folder.dir, Weights: weights, Traits: in.traits(c, machine),
		Context: fit.Context, MemoryGB: fit.RAMGoodGB,
		Engine: choice.Kind, EnginePath: choice.Path, EngineVersion: choice.Version, EngineReason: choice.Why,
		EngineOverride: in.advisor.supplier.Override, Backend: choice.Backend, Device: choice.Device, GPUAdvice: choice.GPUAdvice,
		Environment: in.advisor.settings,
		Host:        cmp.Or(in.options.Host, earlier.Host, httpx.Loopback), Port: cmp.Or(in.options.Port, earlier.Port),
	}
	if c.folder.Projector != nil {
		record.Projector = c.folder.path(c.folder.Projector.Path)
	}
	return record
}
