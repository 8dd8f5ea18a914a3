package sandbox

import (
	"context"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"perch/internal/home"
	"perch/internal/proc"
	"perch/internal/repl/python"
)

// addPrograms mounts the command and the user's Python, read-only, where they
// would be hidden. An earlier sandbox may have written the project's .venv, so
// nothing in there is run out here, and its links reveal only a Python's own folder.
func (v *view) addPrograms(ctx context.Context, o Options, env proc.Env, self string) {
	command, err := env.LookPath(o.Command[0])
	if err == nil && !v.isWritable(command) {
		v.addPython(command)
		if v.cover(command).source == "" && v.links[command] == "" {
			v.add(command, false)
		}
	}
	executable, err := python.Find(flagValue(o.Command, "--python"), v.dir, env)
	if err != nil {
		return
	}
	v.addPython(executable)
	sites, _ := filepath.Glob(filepath.Join(v.userHome, ".local", "lib", "python3*"))
	for _, site := range sites {
		v.reveal(site)
	}
	isREPL := len(o.Command) > 1 && o.Command[1] == "repl" && (o.Command[0] == "perch" || resolved(command) == resolved(self))
	if isREPL && !v.isWritable(executable) && !hasIPython(executable) {
		if _, err := python.EnsureIPython(ctx, executable, python.SupplyDir(o.Home), o.Say); err != nil {
			o.Say("warning: " + err.Error())
		}
	}
	supplied, _ := os.ReadDir(python.SupplyDir(o.Home))
	for _, entry := range supplied {
		if entry.IsDir() {
			v.lent = append(v.lent, mount{
				source: filepath.Join(python.SupplyDir(o.Home), entry.Name()), target: filepath.Join(python.SupplyDir(home.Home(insideHome)), entry.Name()),
			})
		}
	}
}

func flagValue(args []string, flag string) string {
	for i, arg := range args {
		if value, joined := strings.CutPrefix(arg, flag+"="); joined {
			return value
		} else if arg == flag && i+1 < len(args) {
			return args[i+1]
		}
	}
	return ""
}

// isWritable is true if the sandbox could have changed the file, or a link on the way to it.
func (v *view) isWritable(file string) bool {
	return slices.ContainsFunc(v.writable(), func(dir string) bool {
		for part := file; part != filepath.Dir(part); part = filepath.Dir(part) {
			if within(resolved(part), dir) {
				return true
			}
		}
		return false
	})
}

// addPython follows an executable's links, and mounts each environment and installation on the way.
func (v *view) addPython(executable string) {
	if dir := filepath.Dir(executable); filepath.Base(dir) == "shims" && !v.isWritable(executable) { // of pyenv or its like
		v.reveal(filepath.Dir(dir))
	}
	for range 10 {
		prefix := filepath.Dir(filepath.Dir(executable))
		if settings, err := os.ReadFile(filepath.Join(prefix, "pyvenv.cfg")); err == nil {
			v.reveal(prefix)
			for line := range strings.Lines(string(settings)) {
				if key, value, _ := strings.Cut(line, "="); strings.TrimSpace(key) == "home" {
					v.addInstallation(filepath.Dir(strings.TrimSpace(value)))
				}
			}
		}
		v.addInstallation(prefix)
		target, err := os.Readlink(executable)
		if err != nil {
			return
		}
		if !filepath.IsAbs(target) {
			target = filepath.Join(filepath.Dir(executable), target)
		}
		// A link in a hidden folder, such as ~/.local/bin, is all that is shown of that.
		if isInstallation(filepath.Dir(filepath.Dir(resolved(executable)))) {
			v.links[executable] = target
		}
		executable = target
	}
}

func (v *view) addInstallation(prefix string) {
	if isInstallation(prefix) {
		v.reveal(prefix)
	}
}

func isInstallation(prefix string) bool { return matches(prefix, "lib*", "py*3*", "os.py") }

func hasIPython(executable string) bool {
	return matches(filepath.Dir(filepath.Dir(executable)), "lib*", "py*3*", "site-packages", "IPython")
}

func matches(dir string, pattern ...string) bool {
	found, _ := fs.Glob(os.DirFS(dir), path.Join(pattern...))
	return filepath.IsAbs(dir) && len(found) > 0
}

// reveal mounts a folder that the user has not named, unless that would show their home or perch's.
func (v *view) reveal(dir string) {
	source := resolved(dir)
	hidden := v.cover(dir).source == "" || v.cover(source).source == ""
	if hidden && !within(resolved(v.userHome), source) && !v.isSecret(source) {
		v.add(dir, false)
	}
}
