package sandbox

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"perch/internal/home"
	"perch/internal/proc"
	kit "perch/internal/testkit"
)

func TestArgumentsMountOuterFoldersFirstAndSealThemLast(t *testing.T) {
	p := &Policy{
		Dir: "/home/me/project", Env: proc.Env{"B": "x=y", "A": "1"}, NoNetwork: true,
		Extra: []Mount{{"/perch", "/.perch/bin/perch", false}},
		Links: map[string]string{"/home/me/bin/python": "/usr/bin/python", "/usr/bin/python": "python3"},
		mounts: []Mount{
			{"/home/me/project", "/home/me/project", false}, {"/home/me/project", "/home/me/project", true},
			{"", "/home/me", false}, {"/usr", "/usr", false}, {"", "/tmp", true},
		},
	}
	want := strings.Fields(`--unshare-all --die-with-parent --new-session --cap-drop ALL --proc /proc --dev /dev --chdir /home/me/project
		--ro-bind /usr /usr  --tmpfs /tmp  --tmpfs /home/me  --bind /home/me/project /home/me/project  --ro-bind /perch /.perch/bin/perch
		--symlink /usr/bin/python /home/me/bin/python  --setenv A 1  --setenv B x=y  --remount-ro /  --remount-ro /home/me`)
	if got := p.arguments(nil); !slices.Equal(got, want) {
		t.Errorf("got  %s\nwant %s", got, want)
	}
	if p.NoNetwork = false; !slices.Contains(p.arguments(nil), "--share-net") {
		t.Error("the network is not shared")
	}
}

func TestASecretIsMaskedWhereverAMountShowsIt(t *testing.T) {
	prepare := func(secret string) (isFile, exists bool) {
		return strings.HasSuffix(secret, ".env"), secret != "/a/absent"
	}
	for name, test := range map[string]struct {
		secret       string
		mounts, want []Mount
	}{
		"a folder":        {"/a/b/perch", []Mount{{"/a", "/a", false}}, []Mount{{"", "/a/b/perch", false}}},
		"a file":          {"/a/.env", []Mount{{"/a", "/a", false}}, []Mount{{os.DevNull, "/a/.env", false}}},
		"under two names": {"/a/s", []Mount{{"/a", "/link", false}, {"/a", "/a", false}}, []Mount{{"", "/link/s", false}, {"", "/a/s", false}}},
		"pinned in place": {"/a/b/perch", []Mount{{"/a", "/a", true}}, []Mount{{"/a/b", "/a/b", true}, {"", "/a/b/perch", false}}},
		"not shown":       {"/a/b/perch", []Mount{{"/a", "/a", true}, {"", "/a/b", false}}, nil},
		"a similar name":  {"/ab", []Mount{{"/a", "/a", true}}, nil},
		"cannot be made":  {"/a/absent", []Mount{{"/a", "/a", true}}, nil},
	} {
		p := &Policy{mounts: test.mounts, secrets: []string{test.secret}}
		if got := p.masks(prepare); !slices.Equal(got, test.want) {
			t.Errorf("%s: got %v, want %v", name, got, test.want)
		}
	}
}

// inHome makes a folder in the user's home.
func inHome(t *testing.T, name string) string {
	t.Helper()
	dir := Resolve(home.Expand("~/" + name))
	kit.Must(t, os.MkdirAll(dir, 0o700))
	return dir
}

func TestAPolicyRefusesWhatWouldUndoIt(t *testing.T) {
	h := kit.Home(t)
	_, err := NewPolicy(inHome(t, ""), h)
	kit.Fails(t, err, "holds all your files")

	p, err := NewPolicy(inHome(t, "project"), h, inHome(t, "sockets"))
	kit.Must(t, err)
	kit.Must(t, os.Symlink(h.State(), home.Expand("~/link")))
	for path, want := range map[string]string{
		"": "no such folder", "~/absent": "no such folder", "/": "would undo it", "/proc/self": "would undo it",
		string(h): "perch's own", "~/link": "perch's own", "~/sockets": "perch's own",
	} {
		kit.Fails(t, p.Allow(path, false), want)
	}
	for dir, want := range map[string]bool{inHome(t, ""): false, h.State(): false, inHome(t, "venv"): true} {
		if p.Reveal(dir); p.shows(dir) != want {
			t.Errorf("%s is shown: %v", dir, !want)
		}
	}
	if got := p.Writable(); !slices.Equal(got, []string{p.Dir}) {
		t.Errorf("it can write to %v", got)
	}
}

func TestAFileCanBeChangedThroughAnyLinkOnItsWay(t *testing.T) {
	h := kit.Home(t)
	project, tools := inHome(t, "project"), inHome(t, "tools")
	kit.Must(t, os.Symlink(tools, filepath.Join(project, "out")))
	kit.Must(t, os.Symlink(project, filepath.Join(tools, "in")))
	p, err := NewPolicy(project, h)
	kit.Must(t, err)
	for file, want := range map[string]bool{project + "/a": true, project + "/out/a": true, tools + "/in/a": true, tools + "/a": false} {
		if p.CanChange(file) != want {
			t.Errorf("%s can be changed: %v", file, !want)
		}
	}
}

func TestWrapUsesATrustedBubblewrapAndPassesOnNoKey(t *testing.T) {
	h := kit.Home(t)
	project, bin := inHome(t, "project"), inHome(t, "bin")
	kit.Must(t, os.Symlink("/bin/sh", filepath.Join(project, "bwrap")))
	for name, value := range map[string]string{"PATH": ".:" + project, "API_KEY": "hunter2", "HTTPS_PROXY": "http://me:hunter2@proxy", "NO_PROXY": "localhost"} {
		t.Setenv(name, value)
	}
	p, err := NewPolicy(project, h)
	kit.Must(t, err)
	_, err = Wrap([]string{"true"}, p)
	kit.Fails(t, err, "outside the writable folders")

	bubblewrap := kit.Script(t, bin, "bwrap", "echo 'bwrap: No permissions to create a new namespace' >&2; exit 1")
	t.Setenv("PATH", project+":"+bin)
	cmd, err := Wrap([]string{"echo", "hi"}, p)
	kit.Must(t, err)
	if cmd.Path != bubblewrap || cmd.Env == nil || len(cmd.Env) > 0 {
		t.Errorf("it runs %s with %v", cmd.Path, cmd.Env)
	}
	kit.Contains(t, cmd.String(), "--setenv NO_PROXY localhost", " -- echo hi")
	kit.Lacks(t, cmd.String(), "hunter2")
	kit.Fails(t, Check(t.Context(), bubblewrap), "No permissions")
}
