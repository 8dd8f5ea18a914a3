package proc

import (
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
)

// baseVariables are what any program needs to find its tools, files, language
// and network. Names ending in * are prefixes.
var baseVariables = []string{
	"PATH", "HOME", "USER", "LOGNAME", "SHELL", "LANG", "LANGUAGE", "LC_*", "TZ", "TMPDIR", "TEMP", "TMP", "XDG_*",
	"HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY",
	"SSL_CERT_FILE", "SSL_CERT_DIR", "NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE",
	"APPDATA", "LOCALAPPDATA", "USERPROFILE", "USERNAME", "HOMEDRIVE", "HOMEPATH", "SYSTEMROOT", "SYSTEMDRIVE",
	"WINDIR", "COMSPEC", "PATHEXT", "PROGRAMFILES*", "PROGRAMDATA", "PROCESSOR_ARCHITECTURE",
}

// Env is the environment of a child.
type Env map[string]string

// BaseEnv is the part of this process's environment that is safe and useful
// for any child: no keys or tokens.
func BaseEnv() Env { return Inherit(baseVariables...) }

// Inherit returns this process's variables with the given upper-case names, in
// any letter case. Names ending in * are prefixes.
func Inherit(names ...string) Env {
	env := Env{}
	for _, pair := range os.Environ() {
		name, value, _ := strings.Cut(pair, "=")
		upper := strings.ToUpper(name)
		if slices.ContainsFunc(names, func(wanted string) bool {
			prefix, isPrefix := strings.CutSuffix(wanted, "*")
			return upper == wanted || isPrefix && strings.HasPrefix(upper, prefix)
		}) {
			env[canonical(name)] = value
		}
	}
	return env
}

// With returns a copy of e with the variables of more added or replaced.
func (e Env) With(more Env) Env {
	merged := make(Env, len(e)+len(more))
	maps.Copy(merged, e)
	for name, value := range more {
		merged[canonical(name)] = value
	}
	return merged
}

// WithPath returns a copy of e whose PATH holds the folders of each list, once.
func (e Env) WithPath(lists ...string) Env {
	var dirs []string
	for _, list := range lists {
		for _, dir := range filepath.SplitList(list) {
			if !slices.Contains(dirs, dir) {
				dirs = append(dirs, dir)
			}
		}
	}
	return e.With(Env{"PATH": strings.Join(dirs, string(filepath.ListSeparator))})
}

// List is e in the form of [exec.Cmd.Env].
func (e Env) List() []string {
	list := make([]string, 0, len(e))
	for _, name := range slices.Sorted(maps.Keys(e)) {
		list = append(list, name+"="+e[name])
	}
	return list
}

// LookPath finds a command on e's PATH, which may differ from this process's.
func (e Env) LookPath(command string) (string, error) {
	dirs := filepath.SplitList(e["PATH"])
	if filepath.Base(command) != command {
		dirs = []string{""}
	}
	for _, dir := range dirs {
		// A relative path would depend on the working directory.
		if path := filepath.Join(dir, command); filepath.IsAbs(path) {
			if found, err := exec.LookPath(path); err == nil {
				return found, nil
			}
		}
	}
	if filepath.Base(command) != command {
		return "", fmt.Errorf("%s is not an executable file", command)
	}
	return "", fmt.Errorf("%s is not on PATH (%s)", command, e["PATH"])
}

// canonical folds the case of a variable's name where the system ignores it.
func canonical(name string) string {
	if runtime.GOOS == "windows" {
		return strings.ToUpper(name)
	}
	return name
}
