package python

import (
	"os"
	"path/filepath"
	"runtime"

	"perch/internal/home"
)

// printer is a script that prints the files among its arguments, or else its input.
const printer = `#!/bin/sh
for word; do
  shift
  case $word in [-+]?*) ;; *) set -- "$@" "$word" ;; esac
done
exec cat -- "$@"
`

// Pagers returns a folder with a less and a more that only print, or "" if it cannot make
// one. It goes on the PATH of submitted cells, where a real pager would wait for a key for ever.
func Pagers(h home.Home) string {
	dir := h.Runtime("pagers")
	if runtime.GOOS == "windows" || os.MkdirAll(dir, 0o700) != nil {
		return ""
	}
	for _, name := range []string{"less", "more"} {
		if has, _ := os.ReadFile(filepath.Join(dir, name)); string(has) != printer && os.WriteFile(filepath.Join(dir, name), []byte(printer), 0o700) != nil {
			return ""
		}
	}
	return dir
}
