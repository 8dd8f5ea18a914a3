// Package version identifies this build of perch.
package version

import (
	"cmp"
	"runtime/debug"
)

// stamp is set with -ldflags "-X perch/internal/version.stamp=v1.2.3".
var stamp string

// String is the stamped version, else the one that the Go tool recorded, else "dev".
func String() string {
	recorded := ""
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "(devel)" {
		recorded = info.Main.Version
	}
	return cmp.Or(stamp, recorded, "dev")
}
