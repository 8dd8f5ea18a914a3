package proc

import (
	"slices"
	"testing"
)

func TestWindowsFindsScriptsThroughPathExt(t *testing.T) {
	if got := executableNames("windows", "npx", ".EXE;.CMD"); !slices.Equal(got, []string{"npx.exe", "npx.cmd"}) {
		t.Errorf("got %q", got)
	}
	if got := executableNames("windows", "npx.CMD", ".EXE;.CMD"); !slices.Equal(got, []string{"npx.CMD"}) {
		t.Errorf("got %q", got)
	}
}
