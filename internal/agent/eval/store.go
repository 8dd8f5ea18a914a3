package eval

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"perch/internal/home"
	"perch/internal/proc"
	"perch/internal/statefile"
)

const (
	storeVersion = 1
	keptRuns     = 20
	// lockWait lets a run that was just stopped end its Python.
	lockWait = 5 * time.Second
)

// Store keeps a home's latest runs, and each model's last score.
type Store struct{ dir string }

// NewStore returns the store of a home.
func NewStore(h home.Home) Store { return Store{h.State("eval")} }

// Score is a model's result in the last run that it finished.
type Score struct {
	Set             string    `json:"set"`
	At              time.Time `json:"at"`
	Right           int       `json:"right"`
	Total           int       `json:"total"`
	Seconds         float64   `json:"seconds"`
	TokensPerSecond float64   `json:"tokens_per_second"`
}

// PerCase is the mean time of a case.
func (s Score) PerCase() time.Duration {
	return time.Duration(s.Seconds / float64(max(s.Total, 1)) * float64(time.Second))
}

type scoresFile struct {
	Models map[string]Score `json:"models"`
}

func (s Store) scoresPath() string { return filepath.Join(s.dir, "scores.json") }

// Scores returns the last scores, by the models' names.
func (s Store) Scores() (map[string]Score, error) {
	file := scoresFile{Models: map[string]Score{}}
	err := statefile.Load(s.scoresPath(), storeVersion, &file)
	if errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	return file.Models, err
}

func (s Store) saveScore(set string, report Report) error {
	scores, err := s.Scores()
	if isNewer(err) {
		return err
	} else if err != nil || scores == nil {
		scores = map[string]Score{}
	}
	scores[report.Model] = Score{
		Set: set, At: time.Now(), Right: report.Right, Total: report.Total, Seconds: report.Seconds, TokensPerSecond: report.TokensPerSecond,
	}
	return statefile.Save(s.scoresPath(), storeVersion, scoresFile{scores})
}

func isNewer(err error) bool {
	_, newer := errors.AsType[*statefile.NewerError](err)
	return newer
}

// runFile is one set's trials by some brains.
type runFile struct {
	Set      string    `json:"set"`
	Finished bool      `json:"finished"`
	Brains   []*Trials `json:"brains"`
}

const runPrefix = "run-"

func (s Store) runPath(key string) string { return filepath.Join(s.dir, runPrefix+key+".json") }

// lock lets one run go on at a time, since two would slow each other down.
func (s Store) lock(ctx context.Context) (release func(), err error) {
	if err := os.MkdirAll(s.dir, 0o700); err != nil {
		return nil, err
	}
	release, err = proc.Lock(ctx, filepath.Join(s.dir, "lock"), lockWait)
	if errors.Is(err, proc.ErrLocked) {
		err = errors.New("another `perch eval` is running in this home; wait for it, or stop it")
	}
	return release, err
}

// unfinished returns the run of a key if it was stopped, and else nil. A damaged one begins again.
func (s Store) unfinished(key string) (*runFile, error) {
	var run runFile
	switch err := statefile.Load(s.runPath(key), storeVersion, &run); {
	case isNewer(err):
		return nil, err
	case err != nil || run.Finished || slices.Contains(run.Brains, nil):
		return nil, nil
	}
	return &run, nil
}

func (s Store) save(key string, run *runFile) error {
	return statefile.Checkpoint(s.runPath(key), storeVersion, run)
}

// runs are the paths of the stored runs, the latest first.
func (s Store) runs() (paths []string) {
	entries, _ := os.ReadDir(s.dir)
	changed := map[string]time.Time{}
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && strings.HasPrefix(entry.Name(), runPrefix) {
			path := filepath.Join(s.dir, entry.Name())
			paths, changed[path] = append(paths, path), info.ModTime()
		}
	}
	slices.SortFunc(paths, func(a, b string) int { return changed[b].Compare(changed[a]) })
	return paths
}

func (s Store) prune() {
	paths := s.runs()
	for _, path := range paths[min(len(paths), keptRuns):] {
		_ = os.Remove(path)
	}
}

// Find returns each brain's trial of a case, from the latest run that has it. set, if given, is the name of that run's set.
func (s Store) Find(id, set string) (found []Trials, err error) {
	for _, path := range s.runs() {
		var run runFile
		if statefile.Load(path, storeVersion, &run) != nil || set != "" && run.Set != set {
			continue
		}
		for _, brain := range run.Brains {
			if brain == nil {
				continue
			}
			if brain.Trials = slices.DeleteFunc(brain.Trials, func(t Trial) bool { return t.ID.String() != id }); len(brain.Trials) > 0 {
				found = append(found, *brain)
			}
		}
		if len(found) > 0 {
			return found, nil
		}
	}
	return nil, fmt.Errorf("none of the last %d runs has the case %q; run `perch eval`, which lists the ids of those that fail", keptRuns, id)
}
