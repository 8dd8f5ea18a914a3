package python

import (
	"os"
	"path/filepath"
	"runtime"

	"perch/internal/home"
)

// printer prints the files among its arguments, or else its input.
const printer = `#!/bin/sh
for word; do
  shift
  case $word in [-+]?*) ;; *) set -- "$@" "$word" ;; esac
done
exec cat -- "$@"
`

// Pagers returns a folder in which less and more only print, for the PATH of a
// cell that nobody types. The real ones would wait for a key. It is "" if there can be none.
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
