//go:build real

package e2e

import (
	"testing"

	kit "perch/internal/testkit"
)

func TestDoctorPassesARealPythonAndBubblewrap(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.env["VIRTUAL_ENV"], u.env["PATH"] = kit.Cached(t, "python-ipython9"), kit.Cached(t, "bubblewrap", "bin")
	kit.Contains(t, u.diagnose(), "ok python: Python 3.", "with IPython", "ok sandbox:")
}
