package statefile_test

import (
	"os"
	"path/filepath"
	"testing"

	"perch/internal/statefile"
	kit "perch/internal/testkit"
)

type note struct{ Text string }

func TestSaveAndLoad(t *testing.T) {
	path := filepath.Join(t.TempDir(), "note.json")
	kit.Must(t, statefile.Save(path, 2, note{"hello"}))
	kit.Contains(t, kit.Read(path), `"version": 2`)
	if info, _ := os.Stat(path); info.Mode().Perm() != 0o600 {
		t.Errorf("the file has mode %v", info.Mode())
	}

	var got note
	kit.Must(t, statefile.Load(path, 3, &got))
	if got.Text != "hello" {
		t.Errorf("got %+v", got)
	}
	kit.Fails(t, statefile.Load(path, 1, &got), path, "newer perch", "upgrade")
}

func TestLoadNamesADamagedFile(t *testing.T) {
	for _, content := range []string{"", `{"version": 1, "Text": `, `{"Text": "x"}`, `{"version": 1, "Text": 5}`} {
		path := kit.Write(t, filepath.Join(t.TempDir(), "note.json"), content)
		kit.Fails(t, statefile.Load(path, 1, new(note)), path, "damaged", "delete it")
	}
}

func TestWriteFileKeepsALink(t *testing.T) {
	target := kit.Write(t, filepath.Join(t.TempDir(), "dotfiles", "config"), "old")
	link := filepath.Join(t.TempDir(), "config")
	kit.Must(t, os.Symlink(target, link))
	kit.Must(t, statefile.WriteFile(link, []byte("new")))
	if got := kit.Read(target); got != "new" {
		t.Errorf("the link's target holds %q", got)
	}
}
