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
	cfg, err := config.Load(d.home)
	if err == nil {
		_, err = config.ChildEnv(d.home)
	}
	if err != nil {
		return fromError("config", Broken, err.Error(), "mend that file")
	}
	d.cfg = cfg
	for _, warning := range cfg.Warnings {
		checks = append(checks, fromError("config", Warning, warning, "mend or remove that line")...)
	}
	if _, err := os.Stat(d.home.Config()); err != nil && checks == nil {
		return passed("config", "there is no %s, so the defaults hold", d.home.Config())
	}
	if checks == nil {
		return passed("config", "%s", d.home.Config())
	}
	return checks
}

// minFreeBytes is the disk space below which chats and logs may soon fail to be written.
const minFreeBytes = 100e6

func (d *doctor) files() []Check {
	checks := d.modes()
	free, err := hardware.FreeBytes(string(d.home))
	if err == nil && free < minFreeBytes {
		detail := fmt.Sprintf("the disk of %s has %s free", d.home, humanize.Bytes(uint64(free)))
		status := Warning
		if free == 0 {
			status = Broken
		}
		return append(checks, failed("files", status, detail, "free some space")...)
	}
	if checks == nil {
		return passed("files", "nothing in %s is open to other users", d.home)
	}
	return checks
}

// modes finds the files that other users may read or change.
func (d *doctor) modes() (checks []Check) {
	if runtime.GOOS == "windows" {
		return passed("files", "%s has the access list of its parent folder, which is not checked", d.home)
	}
	forbid := func(path string, bits fs.FileMode, risk, mode string) {
		if info, err := os.Stat(path); err == nil && info.Mode()&bits != 0 {
			detail := fmt.Sprintf("%s has the mode %04o, so others may %s", path, info.Mode().Perm(), risk)
			checks = append(checks, failed("files", Broken, detail, fmt.Sprintf("run `chmod %s '%s'`", mode, strings.ReplaceAll(path, "'", `'\''`)))...)
		}
	}
	forbid(string(d.home), 0o077, "look into it", "700")
	forbid(d.home.Config(), 0o022, "have perch run their commands", "600")
	forbid(d.home.Secrets(), 0o077, "get your secrets", "600")
	_ = filepath.WalkDir(d.home.State(), func(path string, _ fs.DirEntry, _ error) error {
		if kind := filepath.Ext(path); kind == ".json" || strings.HasPrefix(kind, ".db") {
			forbid(path, 0o077, "get your chats or tokens", "600")
		}
		return nil
	})
	return checks
}
