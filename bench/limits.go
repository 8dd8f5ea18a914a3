//go:build linux

package main

import (
	"fmt"

	"perch/internal/testkit/soak"
)

func (b *bench) limits() {
	b.emptyHome()
	for _, r := range (soak.Rig{T: b, Home: b.home(), Command: b.command}).Limits() {
		report(r.Input, fmt.Sprintf("%.0f MiB", r.PeakMiB), "under 512 MiB", "%.1f s, and it says %q", r.Took.Seconds(), r.Said)
	}
	b.emptyHome()
}
