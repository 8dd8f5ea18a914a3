package home

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestLocate(t *testing.T) {
	for _, tc := range []struct {
		goos string
		env  map[string]string
		want string
	}{
		{"linux", nil, "/u/.local/share/perch"},
		{"linux", map[string]string{"XDG_DATA_HOME": "/data"}, "/data/perch"},
		{"linux", map[string]string{"XDG_DATA_HOME": "relative"}, "/u/.local/share/perch"},
		{"darwin", nil, "/u/Library/Application Support/perch"},
		{"windows", map[string]string{"LOCALAPPDATA": "/local"}, "/local/perch"},
		{"linux", map[string]string{"COLI_SETUP_HOME": "/coli", "XDG_DATA_HOME": "/data"}, "/coli"},
		{"linux", map[string]string{"COLI_SETUP_HOME": "/coli", "PERCH_HOME": "/mine"}, "/mine"},
	} {
		if got := locate(tc.goos, "/u", func(name string) string { return tc.env[name] }); got != tc.want {
			t.Errorf("on %s with %v: got %s, want %s", tc.goos, tc.env, got, tc.want)
		}
	}
}

func TestCreateClosesAnOpenFolder(t *testing.T) {
	dir := t.TempDir()
	if err := os.Chmod(dir, 0o755); err != nil {
		t.Fatal(err)
	}
	if err := Home(dir).Create(); err != nil {
		t.Fatal(err)
	}
	if info, _ := os.Stat(dir); info.Mode().Perm() != 0o700 {
		t.Errorf("the home has mode %v", info.Mode())
	}
}

func TestDeepHomesGetShortSocketsOfTheirOwn(t *testing.T) {
	deep := filepath.Join("/", strings.Repeat("deep/", 40))
	a, b := Home(deep+"a").Socket(), Home(deep+"b").Socket()
	if len(a) > maxSocketPath || a == b {
		t.Errorf("got the sockets %s and %s", a, b)
	}
}

func TestExpand(t *testing.T) {
	t.Setenv("HOME", "/u")
	for given, want := range map[string]string{"~": "/u", "~/notes": "/u/notes", "~other/x": "~other/x", "a/~/b": "a/~/b"} {
		if got := Expand(given); got != want {
			t.Errorf("Expand(%q) = %q, want %q", given, got, want)
		}
	}
}
