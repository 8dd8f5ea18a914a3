package config

import (
	"errors"
	"os"

	"perch/internal/home"
	"perch/internal/proc"
	"perch/internal/statefile"
)

// shellEnv is what the daemon needs from the user's shell. It is stored because an
// editor may start the daemon with a bare environment.
type shellEnv struct {
	Path string `json:"path"`
}

const shellEnvVersion = 1

func shellEnvFile(h home.Home) string { return h.State("environment.json") }

// RecordPath keeps this process's PATH for [ChildEnv].
func RecordPath(h home.Home) error {
	var earlier shellEnv
	err := statefile.Load(shellEnvFile(h), shellEnvVersion, &earlier)
	if _, newer := errors.AsType[*statefile.NewerError](err); newer {
		return err
	}
	if path := os.Getenv("PATH"); path != earlier.Path && path != "" {
		return statefile.Save(shellEnvFile(h), shellEnvVersion, shellEnv{Path: path})
	}
	return nil
}

// ChildEnv is the environment that perch's children start from: the base
// variables, with the stored PATH before this process's own.
func ChildEnv(h home.Home) (proc.Env, error) {
	env := proc.BaseEnv()
	var user shellEnv
	if err := statefile.LoadOptional(shellEnvFile(h), shellEnvVersion, &user); err != nil {
		return nil, err
	}
	return env.WithPath(user.Path, env["PATH"]), nil
}
