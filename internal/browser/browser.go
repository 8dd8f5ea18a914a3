// Package browser opens a page on the user's desktop.
package browser

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	"perch/internal/proc"
)

// ErrNoDesktop reports a machine on which no browser could be opened.
var ErrNoDesktop = errors.New("no browser could be opened here")

// Open shows url in the browser that $BROWSER names, or else the system's. The
// browser outlives this process.
func Open(url string) error {
	for _, opener := range openers(runtime.GOOS, os.Getenv) {
		exited, err := proc.Detach(exec.Command(opener[0], append(opener[1:], url)...))
		if err != nil {
			continue
		}
		select {
		case err = <-exited:
		case <-time.After(time.Second): // A command that keeps running is the browser itself.
		}
		if err == nil {
			return nil
		}
	}
	return ErrNoDesktop
}

func openers(goos string, getenv func(string) string) (commands [][]string) {
	for _, choice := range filepath.SplitList(getenv("BROWSER")) {
		commands = append(commands, []string{choice})
		if words := strings.Fields(strings.ReplaceAll(choice, "%s", "")); len(words) > 0 && words[0] != choice {
			commands = append(commands, words)
		}
	}
	switch {
	case goos == "darwin":
		return append(commands, []string{"open"})
	case goos == "windows":
		return append(commands, []string{"rundll32", "url.dll,FileProtocolHandler"})
	case getenv("WSL_DISTRO_NAME") != "":
		return append(commands, []string{"wslview"}, []string{"rundll32.exe", "url.dll,FileProtocolHandler"}, []string{"xdg-open"})
	default:
		return append(commands, []string{"xdg-open"})
	}
}
