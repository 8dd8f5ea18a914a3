package e2e

import (
	"os"
	"strings"
	"testing"
)

func TestEachLimitJustUnderAndFarOver(t *testing.T) {
	if testing.Short() {
		t.Skip("it sends gigabytes")
	}
	t.Parallel()
	mostMiB := 512.0
	if strings.Contains(os.Getenv("GOFLAGS"), "-race") {
		mostMiB *= 8 // for the detector's shadow memory
	}
	for _, report := range newUser(t).rig().Limits() {
		if report.PeakMiB > mostMiB {
			t.Errorf("%s took %.0f MiB, want at most %.0f", report.Input, report.PeakMiB, mostMiB)
		}
	}
}
