package config

import (
	"errors"
	"io/fs"
	"os"

	"perch/internal/home"
	"perch/internal/proc"
	"perch/internal/statefile"
)

// recorded is what the daemon needs from the user's shell, since an editor may
// start it with a bare environment.
type recorded struct {
	Path string `json:"path"`
}

const recordedVersion = 1

func recordedFile(h home.Home) string { return h.State("environment.json") }

// RecordPath keeps this process's PATH for [ChildEnv].
func RecordPath(h home.Home) error {
	var earlier recorded
	err := statefile.Load(recordedFile(h), recordedVersion, &earlier)
	if _, newer := errors.AsType[*statefile.NewerError](err); newer {
		return err
	}
	if path := os.Getenv("PATH"); path != earlier.Path && path != "" {
		return statefile.Save(recordedFile(h), recordedVersion, recorded{Path: path})
	}
	return nil
}

// ChildEnv is the environment that perch's children start from: the base
// variables, with the recorded PATH before this process's own.
func ChildEnv(h home.Home) (proc.Env, error) {
	env := proc.BaseEnv()
	var user recorded
	if err := statefile.Load(recordedFile(h), recordedVersion, &user); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	return env.WithPath(user.Path, env["PATH"]), nil
}
