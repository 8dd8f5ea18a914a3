//go:build real

package host_test

import (
	"strings"
	"testing"

	"perch/internal/mcp/wire"
	kit "perch/internal/testkit"
)

func TestTheConformanceSuitesClientScenariosPass(t *testing.T) {
	t.Parallel()
	client := kit.Program(t, "perch/internal/testkit/conformer")
	for revision, want := range map[string]int{wire.LastLegacy: 18, wire.Modern: 32} {
		t.Run(revision, func(t *testing.T) {
			t.Parallel()
			suite := kit.NpmProgram(t, "conformance", "client", "--command", client, "--requirements", revision, "--timeout", "600000")
			suite.Env = append(suite.Env, "GORACE=atexit_sleep_ms=0")
			out, err := suite.CombinedOutput()
			_, summary, _ := strings.Cut(string(out), "=== SUITE SUMMARY ===")
			all, unscored, _ := strings.Cut(summary, "Not scored")
			if passed := strings.Count(all, "✓") - strings.Count(unscored, "✓"); err != nil || passed != want {
				t.Errorf("%d of %d scenarios passed (%v):\n%s", passed, want, err, out)
			}
		})
	}
}
