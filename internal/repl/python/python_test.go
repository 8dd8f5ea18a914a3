//go:build unix

package python

import (
	"path/filepath"
	"testing"

	"perch/internal/proc"
	kit "perch/internal/testkit"
)

func TestWhichPythonIsFound(t *testing.T) {
	dir := t.TempDir()
	in := func(elem ...string) string { return filepath.Join(dir, filepath.Join(elem...)) }
	for _, prefix := range []string{"venv", "conda", "project/.venv", "system", "named"} {
		kit.Script(t, in(prefix, "bin"), "python", "")
	}
	for _, test := range []struct {
		named, dir string
		env        proc.Env
		want       string
	}{
		{"named/bin/python", "", proc.Env{"VIRTUAL_ENV": in("venv")}, "named"},
		{"../named", "project", nil, "named"},
		{"", "project", proc.Env{"VIRTUAL_ENV": in("venv"), "CONDA_PREFIX": in("conda")}, "venv"},
		{"", "project", proc.Env{"CONDA_PREFIX": in("conda")}, "conda"},
		{"", "project", proc.Env{"CONDA_PREFIX": in("conda"), "CONDA_DEFAULT_ENV": "base"}, "project/.venv"},
		{"", "project", nil, "project/.venv"},
		{"", "", nil, "system"},
	} {
		got, err := Find(test.named, in(test.dir), test.env.With(proc.Env{"PATH": in("system", "bin")}))
		if got != in(test.want, "bin", "python") {
			t.Errorf("%+v: got %s, %v", test, got, err)
		}
	}
	_, err := Find("", dir, nil)
	kit.Fails(t, err, "no Python on PATH")
	kit.Write(t, in(".venv", "pyvenv.cfg"), "")
	_, err = Find("", dir, proc.Env{"PATH": in("system", "bin")})
	kit.Fails(t, err, "has lost its Python")
}
