package sandbox

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"perch/internal/home"
	"perch/internal/repl/registry"
	"perch/internal/repl/sockets"
)

// systemPaths are what programs need in order to run. /run and /var, which hold the sockets of services, are not among them.
var systemPaths = []string{"/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32", "/etc", "/opt", "/sys", "/nix/store", "/var/cache/fontconfig"}

// mount makes the real path source appear at target. Without a source, that is an empty folder.
type mount struct {
	source, target string
	writable       bool
}

// view is the file system as the sandbox has it. Nothing is there that is not mounted.
type view struct {
	dir, userHome string
	mounts        []mount
	// secrets stay hidden whatever is mounted.
	secrets []string
	// lent are folders of perch's own that are mounted all the same.
	lent []mount
	// links lead to Python, and are mapped to their targets.
	links map[string]string
}

// resolved follows the links in as much of a path as exists.
func resolved(path string) string {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		return target
	}
	if parent := filepath.Dir(path); parent != path {
		return filepath.Join(resolved(parent), filepath.Base(path))
	}
	return path
}

func within(path, dir string) bool {
	relative, err := filepath.Rel(dir, path)
	return err == nil && filepath.IsLocal(relative)
}

func newView(o Options) (*view, error) {
	dir, err := os.Getwd()
	if err != nil {
		return nil, err
	}
	userHome, _ := os.UserHomeDir()
	v := &view{dir: resolved(dir), userHome: filepath.Join("/", userHome), secrets: secretsOf(o.Home), links: map[string]string{}}
	if within(resolved(v.userHome), v.dir) {
		return nil, fmt.Errorf("the working directory is writable in the sandbox, and %s holds all your files; change to a project's folder first", v.dir)
	}
	for _, path := range append(slices.Clip(systemPaths), resolved("/etc/resolv.conf")) {
		if _, err := os.Stat(path); err == nil && v.cover(path).source == "" {
			v.mounts = append(v.mounts, mount{source: resolved(path), target: path})
		}
	}
	v.mounts = append(v.mounts, mount{target: "/tmp", writable: true})
	if v.userHome != "/" {
		v.mounts = append(v.mounts, mount{target: v.userHome})
	}
	for i, path := range slices.Concat([]string{v.dir}, o.Writable, o.ReadOnly) {
		if err := v.grant(path, i <= len(o.Writable)); err != nil {
			return nil, err
		}
	}
	return v, nil
}

// secretsOf lists perch's homes, the files that its settings link to, and the sockets that lead to code outside.
func secretsOf(h home.Home) (secrets []string) {
	paths := []string{
		string(h), h.Config(), h.Secrets(), h.State(), filepath.Dir(h.Socket()),
		sockets.Dir(), sockets.FallbackDir(), fmt.Sprintf("/run/user/%d/perch", os.Getuid()),
	}
	if usual := home.Expand("~/.local/share/perch"); exists(usual) {
		paths = append(paths, usual)
	}
	for _, entry := range registry.List(h) {
		paths = append(paths, entry.Socket)
		if filepath.IsAbs(entry.Address) {
			paths = append(paths, entry.Address)
		}
	}
	for _, path := range paths {
		secrets = append(secrets, resolved(path))
	}
	slices.Sort(secrets)
	secrets = slices.Compact(secrets)
	all := slices.Clone(secrets)
	return slices.DeleteFunc(secrets, func(path string) bool {
		return slices.ContainsFunc(all, func(outer string) bool { return outer != path && within(path, outer) })
	})
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func (v *view) isSecret(path string) bool {
	return slices.ContainsFunc(v.secrets, func(secret string) bool { return within(path, secret) })
}

// grant mounts what the user has named.
func (v *view) grant(named string, writable bool) error {
	path, err := home.Abs(named)
	switch source := resolved(path); {
	case err != nil || named == "" || !exists(path):
		return fmt.Errorf("cannot mount %q in the sandbox: there is no such folder", named)
	case source == "/" || within(source, "/proc"):
		return fmt.Errorf("cannot mount %s in the sandbox, as that would undo it; name the folders that you need", source)
	case v.isSecret(source):
		return fmt.Errorf("cannot mount %s in the sandbox: it holds perch's own settings, state or sockets", source)
	}
	v.add(path, writable)
	return nil
}

// add mounts a path where it really is, and also by the links that it was named through, unless those are visible.
func (v *view) add(path string, writable bool) {
	source := resolved(path)
	if path != source && v.cover(path).source == "" {
		v.mounts = append(v.mounts, mount{source, path, writable})
	}
	v.mounts = append(v.mounts, mount{source, source, writable})
}

// cover is the mount through which a path inside is seen.
func (v *view) cover(path string) (top mount) {
	for _, m := range v.mounts {
		if within(path, m.target) && len(m.target) >= len(top.target) {
			top = m
		}
	}
	return top
}

func (v *view) writable() (dirs []string) {
	for _, m := range v.mounts {
		if m.writable && m.source != "" {
			dirs = append(dirs, m.source)
		}
	}
	return dirs
}

// masks cover each secret wherever a mount would show it.
func (v *view) masks() (masks []mount) {
	for _, m := range v.mounts {
		for _, secret := range v.secrets {
			relative, _ := filepath.Rel(m.source, secret)
			target := filepath.Join(m.target, relative)
			if m.source == "" || !within(secret, m.source) || v.cover(target) != m {
				continue
			}
			if !exists(secret) && os.MkdirAll(secret, 0o700) != nil { // it could be filled while the sandbox runs
				continue
			}
			// A mount cannot be renamed, so the secret cannot be moved out from under the next sandbox's mask.
			for dir := filepath.Dir(relative); m.writable && dir != "."; dir = filepath.Dir(dir) {
				masks = append(masks, mount{filepath.Join(m.source, dir), filepath.Join(m.target, dir), true})
			}
			mask := mount{target: target}
			if info, err := os.Stat(secret); err == nil && !info.IsDir() {
				mask.source = os.DevNull
			}
			masks = append(masks, mask)
		}
	}
	return masks
}

// arguments tell bubblewrap of the view, and of what perch adds from its private folder.
func (v *view) arguments(private, self string) []string {
	mounts := slices.Concat(v.mounts, v.masks(), v.lent, []mount{
		{filepath.Join(private, "sentinel"), sockets.Sentinel, false},
		{filepath.Join(private, "out.sock"), outsideSocket, false},
		{filepath.Join(private, "in"), insideRuntime + "/perch", true},
		{self, insideProgram, false},
	})
	slices.SortStableFunc(mounts, func(a, b mount) int { return strings.Count(a.target, "/") - strings.Count(b.target, "/") })
	args := []string{"--proc", "/proc", "--dev", "/dev", "--chdir", v.dir}
	last := []string{"--remount-ro", "/"}
	for i, m := range mounts {
		switch {
		case slices.ContainsFunc(mounts[i+1:], func(later mount) bool { return later.target == m.target }):
		case m.source == "" && m.writable:
			args = append(args, "--tmpfs", m.target)
		case m.source == "":
			args = append(args, "--tmpfs", m.target)
			last = append(last, "--remount-ro", m.target)
		case m.writable:
			args = append(args, "--bind", m.source, m.target)
		default:
			args = append(args, "--ro-bind", m.source, m.target)
		}
	}
	for link, target := range v.links {
		if v.cover(link).source == "" {
			args = append(args, "--symlink", target, link)
		}
	}
	return append(args, last...)
}
