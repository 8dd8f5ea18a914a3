package config

import (
	_ "embed"
	"errors"
	"io/fs"
	"os"

	"perch/internal/home"
	"perch/internal/statefile"
)

//go:embed template.yaml
var template []byte

// WriteTemplate gives a home without a config.yaml a commented one, and reports whether it did.
func WriteTemplate(h home.Home) (written bool, err error) {
	if _, err := os.Lstat(h.Config()); !errors.Is(err, fs.ErrNotExist) {
		return false, err
	}
	return true, statefile.WriteFile(h.Config(), template)
}
