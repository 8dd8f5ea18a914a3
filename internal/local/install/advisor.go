package install

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"perch/internal/config"
	"perch/internal/home"
	"perch/internal/local/catalog"
	"perch/internal/local/engine"
	"perch/internal/local/hardware"
	"perch/internal/local/hub"
	"perch/internal/local/provision"
	"perch/internal/proc"
)

// Advisor judges models against this machine. It changes nothing.
type Advisor struct {
	Machine hardware.Machine

	dir       string
	installed *Record
	catalog   catalog.Catalog
	hub       *hub.Client
	supplier  *provision.Supplier
	// settings are the user's variables for the engine.
	settings proc.Env
	// lacks remembers the engine's word on each kind of model.
	lacks map[engine.Traits]string
}

// NewAdvisor looks at the machine, and at dir as the folder of models. An empty
// dir is that of the last install, or the default.
func NewAdvisor(ctx context.Context, h home.Home, dir string) (*Advisor, error) {
	return newAdvisor(ctx, h, dir, true)
}

// newAdvisor takes the engine's settings from this process, laid over the recorded ones if keepSettings is set.
func newAdvisor(ctx context.Context, h home.Home, dir string, keepSettings bool) (*Advisor, error) {
	a := &Advisor{lacks: map[engine.Traits]string{}, settings: engineSettings()}
	var err error
	if a.installed, err = loadIfAny(h); err != nil {
		return nil, err
	}
	state, _ := loadState(h)
	if state.Unfinished != nil {
		dir = cmp.Or(dir, a.installed.Dir, state.Unfinished.Dir)
	}
	if a.dir, err = home.Abs(cmp.Or(dir, a.installed.Dir, DefaultDir)); err != nil {
		return nil, err
	}
	if a.catalog, err = catalog.Load(); err != nil {
		return nil, err
	}
	secrets, _, err := config.LoadSecrets(h)
	if err != nil {
		return nil, err
	}
	// The caller's own variables come first: they are how one command is pointed at a mirror.
	a.hub, err = hub.FromEnvironment(func(name string) string {
		saved, _ := secrets.Lookup(name)
		return cmp.Or(os.Getenv(name), saved)
	})
	if err != nil {
		return nil, err
	}
	env, err := config.ChildEnv(h)
	if err != nil {
		return nil, err
	}
	if keepSettings {
		a.settings = a.installed.Environment.With(a.settings)
	}
	env = env.WithPath(os.Getenv("PATH"), env["PATH"]).With(a.settings)
	a.Machine = hardware.Detect(ctx, env, a.dir)
	a.supplier = &provision.Supplier{
		Machine: a.Machine, Env: env, Dir: h.Runtime("engines"), InUse: a.installed.EnginePath, Log: io.Discard,
		Override: os.Getenv("PERCH_ENGINE"), ReleaseAPI: os.Getenv("PERCH_LLAMA_RELEASES"),
	}
	return a, nil
}

// Advice is the judgement of several models.
type Advice struct {
	Models      []catalog.Fit `json:"models"`
	Recommended string        `json:"recommended"`
	// Dir is the folder that models go to.
	Dir       string `json:"target_dir"`
	FitsMeans string `json:"fits_means"`
}

// Advise judges the named model alone or, without a name, the catalog and the
// other models that are installed. Unless all is set, the list leaves out those
// that neither fit nor are installed.
func (a *Advisor) Advise(ctx context.Context, name string, all bool) (Advice, error) {
	fits := a.judgeCatalog(ctx)
	advice := Advice{Recommended: catalog.Recommend(fits), Dir: a.dir, FitsMeans: catalog.FitsMeans}
	if name != "" {
		fit, err := a.judgeNamed(ctx, name)
		advice.Models = []catalog.Fit{fit}
		return advice, err
	}
	for _, name := range a.othersInstalled() {
		if fit, err := a.judgeNamed(ctx, name); err == nil {
			fits = append(fits, fit)
		}
	}
	advice.Models = slices.DeleteFunc(fits, func(f catalog.Fit) bool {
		return !all && !f.Fits() && !f.Installed && f.ID != advice.Recommended
	})
	return advice, nil
}

func (a *Advisor) judgeCatalog(ctx context.Context) (fits []catalog.Fit) {
	a.askEngine(ctx, a.catalog...)
	for _, model := range a.catalog {
		place, err := a.folderOf(model, "")
		if err != nil { // installing it will say what is wrong
			place = &folder{}
		}
		fits = append(fits, a.judge(ctx, candidate{model: model, folder: place}))
	}
	return fits
}

func (a *Advisor) othersInstalled() (names []string) {
	entries, _ := os.ReadDir(a.dir)
	for _, entry := range entries {
		if place, err := openFolder(filepath.Join(a.dir, entry.Name())); err == nil && place.complete() {
			names = append(names, place.Model)
		}
	}
	if a.installed.Model != "" && !slices.Contains(names, a.installed.Model) {
		names = append(names, a.installed.Model)
	}
	return slices.DeleteFunc(names, func(name string) bool {
		return slices.ContainsFunc(a.catalog, func(m catalog.Model) bool { return m.ID == name })
	})
}

// judgeNamed judges any model. One from outside the catalog is judged by its header,
// which is read from the hub if need be.
func (a *Advisor) judgeNamed(ctx context.Context, name string) (catalog.Fit, error) {
	c, err := a.find(name, "")
	if err == nil && c.model.DownloadGB == 0 {
		err = a.resolve(ctx, &c)
	}
	if err != nil {
		return catalog.Fit{}, err
	}
	return a.judge(ctx, c), nil
}

func (a *Advisor) judge(ctx context.Context, c candidate) catalog.Fit {
	a.askEngine(ctx, c.model)
	return a.judgeOn(a.Machine, c, a.lacks[traitsOf(c.model)])
}

func (a *Advisor) judgeOn(machine hardware.Machine, c candidate, unsupported string) catalog.Fit {
	if c.folder.shared {
		machine.Disk = hardware.DetectDisk(c.folder.dir)
	}
	return catalog.Judge(c.model, machine, catalog.Circumstances{
		OnDiskGB:    float64(c.folder.onDisk()+c.folder.linkable()) / 1e9,
		Installed:   c.model.Path != "" || c.folder.complete(),
		Unsupported: unsupported,
	})
}

// asUsedBy is this machine without what an engine leaves unused.
func (a *Advisor) asUsedBy(choice provision.Choice) hardware.Machine {
	machine := a.Machine
	if choice.Backend == engine.CPU {
		machine.NVIDIA, machine.Vulkan, machine.Apple = nil, nil, nil
	}
	if choice.Slow {
		machine.CPU.Features = nil
	}
	return machine
}

// askEngine finds out which of the models cannot run. An engine of the user's
// choosing has the last word. Any other can be replaced by a newer one, so it is
// asked only about architectures that are in doubt.
func (a *Advisor) askEngine(ctx context.Context, models ...catalog.Model) {
	program, atHand := a.supplier.AtHand(ctx)
	answers := make([]string, len(models))
	var asking sync.WaitGroup
	for i, model := range models {
		lacks, known := a.lacks[traitsOf(model)]
		inDoubt := model.NewArchitecture || !slices.Contains(a.catalog.Architectures(), model.Architecture)
		switch {
		case known:
			answers[i] = lacks
		case atHand && (inDoubt || a.supplier.Override != ""):
			asking.Go(func() { answers[i] = program.Lacks(ctx, traitsOf(model)) })
		case model.NewArchitecture:
			answers[i] = fmt.Sprintf("the architecture %s needs a llama.cpp newer than b9222", model.Architecture)
		}
	}
	asking.Wait()
	for i, model := range models {
		a.lacks[traitsOf(model)] = answers[i]
	}
}

func traitsOf(model catalog.Model) engine.Traits {
	return engine.Traits{
		Name:         cmp.Or(model.Repo, filepath.Base(model.Path)),
		Architecture: model.Architecture,
		Split:        len(hub.Shards(cmp.Or(model.Path, model.File))) > 1,
	}
}
