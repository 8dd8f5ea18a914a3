package doctor

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/dustin/go-humanize"

	"perch/internal/config"
	"perch/internal/local/hardware"
)

func (d *doctor) settings() (checks []Check) {
	cfg, err := config.Load(d.Home)
	if err == nil {
		_, err = config.ChildEnv(d.Home)
	}
	if err != nil {
		return told("config", Broken, err.Error(), "mend that file")
	}
	d.cfg = cfg
	for _, warning := range cfg.Warnings {
		checks = append(checks, told("config", Warning, warning, "mend or remove that line")...)
	}
	if _, err := os.Stat(d.Home.Config()); err != nil && checks == nil {
		return fine("config", "there is no %s, so the defaults hold", d.Home.Config())
	}
	if checks == nil {
		return fine("config", "%s", d.Home.Config())
	}
	return checks
}

// leastFree is the room below which chats and logs may soon fail to be written.
const leastFree = 100e6

func (d *doctor) files() []Check {
	checks := d.modes()
	free, err := hardware.FreeBytes(string(d.Home))
	if err == nil && free < leastFree {
		detail := fmt.Sprintf("the disk of %s has %s free", d.Home, humanize.Bytes(uint64(free)))
		status := Warning
		if free == 0 {
			status = Broken
		}
		return append(checks, fault("files", status, detail, "free some space")...)
	}
	if checks == nil {
		return fine("files", "nothing in %s is open to other users", d.Home)
	}
	return checks
}

func (d *doctor) modes() (checks []Check) {
	if runtime.GOOS == "windows" {
		return fine("files", "%s has the access list of its parent folder, which is not checked", d.Home)
	}
	forbid := func(path string, bits fs.FileMode, risk, mode string) {
		if info, err := os.Stat(path); err == nil && info.Mode()&bits != 0 {
			detail := fmt.Sprintf("%s has the mode %04o, so others may %s", path, info.Mode().Perm(), risk)
			checks = append(checks, fault("files", Broken, detail, fmt.Sprintf("run `chmod %s '%s'`", mode, strings.ReplaceAll(path, "'", `'\''`)))...)
		}
	}
	forbid(string(d.Home), 0o077, "look into it", "700")
	forbid(d.Home.Config(), 0o022, "have perch run their commands", "600")
	forbid(d.Home.Secrets(), 0o077, "get your secrets", "600")
	_ = filepath.WalkDir(d.Home.State(), func(path string, _ fs.DirEntry, _ error) error {
		if kind := filepath.Ext(path); kind == ".json" || strings.HasPrefix(kind, ".db") {
			forbid(path, 0o077, "get your chats or tokens", "600")
		}
		return nil
	})
	return checks
}
