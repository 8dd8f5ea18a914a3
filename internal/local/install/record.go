package install

import (
	"errors"
	"fmt"
	"os"
	"slices"

	"perch/internal/home"
	"perch/internal/local/catalog"
	"perch/internal/local/engine"
	"perch/internal/proc"
	"perch/internal/statefile"
)

const recordVersion = 1

// ErrNotInstalled reports a home without a model.
var ErrNotInstalled = errors.New("no model is installed")

// Record is setup.json: the installed model, and how to run it.
type Record struct {
	Model string `json:"model"`
	// InPlaceOf is the recommended model that the hub refused, if Model was installed instead.
	InPlaceOf string `json:"in_place_of,omitempty"`
	// Dir is the folder of models, and ModelDir this model's own.
	Dir      string `json:"dir"`
	ModelDir string `json:"model_dir"`
	// Weights are the GGUF file, or its shards in order.
	Weights   []string      `json:"weights"`
	Projector string        `json:"projector,omitempty"`
	Traits    engine.Traits `json:"traits"`
	Context   int           `json:"context"`
	// MemoryGB is the estimate of what the running model takes.
	MemoryGB float64 `json:"memory_gb"`

	Engine        engine.Kind `json:"engine"`
	EnginePath    string      `json:"engine_path"`
	EngineVersion string      `json:"engine_version"`
	EngineReason  string      `json:"engine_reason"`
	// EngineOverride is PERCH_ENGINE as it was at the install.
	EngineOverride string `json:"engine_override,omitempty"`
	Backend        string `json:"backend"`
	Device         string `json:"device,omitempty"`
	GPUAdvice      string `json:"gpu_advice,omitempty"`
	// Environment holds the user's settings for the engine, such as CUDA_VISIBLE_DEVICES.
	Environment proc.Env `json:"environment"`

	Host string `json:"host"`
	// Port is the user's choice, or zero for 8000 or the next free one.
	Port int `json:"port"`
}

// Load reads a home's record. It fails with [ErrNotInstalled] if there is no model.
func Load(h home.Home) (*Record, error) {
	record, err := loadRecord(h)
	switch {
	case err != nil || len(record.Weights) > 0:
		return record, err
	case proc.Alive(lockPath(h)):
		return nil, fmt.Errorf("%w yet, but an install is running; follow it with `perch status`", ErrNotInstalled)
	default:
		return nil, fmt.Errorf("%w; install one with `perch up`, `perch setup` or the install tool", ErrNotInstalled)
	}
}

// loadRecord returns an empty record if there is none.
func loadRecord(h home.Home) (*Record, error) {
	var record Record
	if err := statefile.LoadOptional(h.Setup(), recordVersion, &record); err != nil {
		return nil, err
	}
	return &record, nil
}

func (r *Record) save(h home.Home) error { return statefile.Save(h.Setup(), recordVersion, r) }

// Missing returns a file of the install that is gone, or "" if all are there.
func (r *Record) Missing() string {
	for _, path := range slices.Concat(r.Weights, []string{r.Projector, r.EnginePath}) {
		if path != "" && !home.Exists(path) {
			return path
		}
	}
	return ""
}

// ErrTouched reports a file of the model whose time has changed, though perhaps not its content.
var ErrTouched = errors.New("was modified after it was verified; run `perch setup`, which checks it")

// CheckWeights fails if one of the model's files is gone, or has changed since its hash was checked.
func (r *Record) CheckWeights() error {
	if missing := r.Missing(); missing != "" && missing != r.EnginePath {
		return fmt.Errorf("%s is gone; run `perch setup` to get it again", missing)
	}
	dir, err := openModelDir(r.ModelDir)
	switch {
	case err != nil || r.ModelDir == "" || dir.Model != r.Model || dir.complete():
		return err // the user's own file has no manifest
	case !dir.Checkpoint && dir.onDisk() != totalSize(dir.files()):
		return fmt.Errorf("a file in %s has the wrong size; run `perch setup` to get it again", r.ModelDir)
	default:
		return fmt.Errorf("a file in %s %w", r.ModelDir, ErrTouched)
	}
}

// Satisfies reports whether all the files are there, and the model is what options and PERCH_ENGINE ask for.
func (r *Record) Satisfies(options Options) bool {
	if options.Model != "" {
		models, _ := catalog.Load()
		if model, _ := models.Find(options.Model); model.ID != r.Model {
			return false
		}
	}
	override := os.Getenv("PERCH_ENGINE")
	return r.Missing() == "" && (options.Dir == "" || options.Dir == r.Dir) && (override == "" || override == r.EngineOverride)
}

// Vision reports whether the model sees images. Ollama cannot load a separate projector.
func (r *Record) Vision() bool { return r.Projector != "" && r.Engine == engine.LlamaCpp }

// BetterModel says how to get a better model than the starter or a stand-in, or is "" for any other.
func (r *Record) BetterModel() string {
	kind := "a stand-in"
	if r.Model == catalog.Starter {
		kind = "a small model"
	}
	switch {
	case r.InPlaceOf != "":
		return fmt.Sprintf("%s is %s. The hub refused %s; for that, run `perch setup --model %[3]s` where the hub serves it, "+
			"or with HF_ENDPOINT or HF_TOKEN set.", r.Model, kind, r.InPlaceOf)
	case r.Model == catalog.Starter:
		return r.Model + " is a small model. For a better one, see `perch models`, and run `perch setup --model ID`."
	default:
		return ""
	}
}
