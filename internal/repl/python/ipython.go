package python

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"perch/internal/home"
	"perch/internal/proc"
)

const (
	requirement = "ipython>=8.12,<10"
	// probe prints whether IPython is installed, and a tag that is the same for all Pythons that can share a copy of it.
	probe = `import sys; sys.path[:] = [p for p in sys.path if p]
import importlib.util as u, sysconfig
print(bool(u.find_spec("IPython")), sys.implementation.cache_tag + "-" + sysconfig.get_platform())`
)

// IPythonDir is where a home keeps the copies that [EnsureIPython] fetches.
func IPythonDir(h home.Home) string { return h.Runtime("python") }

// EnsureIPython returns "" for a Python that has IPython. For any other it fetches a copy
// into dir, once, and returns its folder. It installs nothing into that Python's environment.
func EnsureIPython(ctx context.Context, python, dir string, say func(string)) (string, error) {
	out, err := exec.CommandContext(ctx, python, "-c", probe).Output()
	lines := strings.Split(strings.TrimSpace(string(out)), "\n")
	has, tag, _ := strings.Cut(strings.TrimSpace(lines[len(lines)-1]), " ")
	if err != nil || !filepath.IsLocal(tag) {
		return "", fmt.Errorf("%s does not run as Python 3; name another with --python", python)
	}
	folder := filepath.Join(dir, tag)
	if has == "True" {
		return "", nil
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", err
	}
	release, err := proc.Lock(ctx, folder+".lock", 10*time.Minute)
	if err != nil {
		return "", err
	}
	defer release()
	if home.Exists(folder) {
		return folder, nil
	}
	say(fmt.Sprintf("%s has no IPython, so perch fetches one into %s…", python, folder))
	work := folder + ".partial"
	defer os.RemoveAll(work)
	if err := errors.Join(os.RemoveAll(work), os.Mkdir(work, 0o700)); err != nil {
		return "", err
	}
	if err := install(ctx, python, work); err != nil {
		return "", fmt.Errorf("cannot fetch IPython: %w; try again, or install it yourself: %s -m pip install ipython", err, python)
	}
	return folder, os.Rename(filepath.Join(work, "packages"), folder)
}

// install uses the Python's own pip, else uv, else the pip of a venv made for the purpose.
func install(ctx context.Context, python, work string) error {
	run := func(program string, args ...string) error {
		cmd := exec.Command(program, args...)
		cmd.Dir = work
		cmd.Env = append(os.Environ(), "PIP_REQUIRE_VIRTUALENV=0", "PIP_USER=0", "PIP_DISABLE_PIP_VERSION_CHECK=1")
		_, err := proc.LastLine(ctx, cmd)
		return err
	}
	args := []string{"pip", "install", "--quiet", "--target", "packages", requirement}
	if run(python, "-c", "import pip") != nil {
		if uv, err := exec.LookPath("uv"); err == nil {
			return run(uv, append(args, "--python", python)...)
		}
		if run(python, "-m", "venv", "venv") != nil {
			return errors.New("this Python has neither pip nor venv (on Debian, they are in python3-venv)")
		}
		python, _ = pythonIn(filepath.Join(work, "venv"), nil)
	}
	return run(python, append([]string{"-m"}, args...)...)
}
