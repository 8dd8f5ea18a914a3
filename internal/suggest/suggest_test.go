package suggest_test

import (
	"testing"

	"perch/internal/suggest"
)

func TestNearest(t *testing.T) {
	for typed, want := range map[string]string{"comand": "command", "ARGS": "args", "cnv": "env", "xyz": "env"} {
		if got := suggest.Nearest(typed, []string{"command", "env", "cwd", "args"}); got != want {
			t.Errorf("%s is nearest to %s, want %s", typed, got, want)
		}
	}
	if got := suggest.Nearest("anything", nil); got != "" {
		t.Errorf("got %q without candidates", got)
	}
}
