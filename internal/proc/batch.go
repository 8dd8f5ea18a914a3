package proc

import (
	"fmt"
	"path/filepath"
	"strings"
)

// BatchLine returns the command line with which cmd.exe runs a script such as npx.cmd, quoted
// so that no argument is split or run as a command. It returns "" for any other program.
func BatchLine(program string, args []string) (string, error) {
	if ext := strings.ToLower(filepath.Ext(program)); ext != ".cmd" && ext != ".bat" {
		return "", nil
	}
	// Quotes do not stop cmd.exe from expanding %NAME%. An empty substring of %cd% after each % does.
	escape := strings.NewReplacer(`%`, `%%cd:~,%`)
	words := []string{`"` + escape.Replace(program) + `"`}
	for i, arg := range args {
		if strings.ContainsAny(arg, "\r\n\x00") {
			return "", fmt.Errorf("argument %d of %s holds a line break, which Windows cannot pass to a script; remove it", i+1, program)
		}
		words = append(words, escape.Replace(quoteForBatch(arg)))
	}
	// The flags turn off the registry's AutoRun and !NAME!, and turn on the extensions that a substring needs.
	return `cmd.exe /d /e:on /v:off /s /c "` + strings.Join(words, " ") + `"`, nil
}

// quoteForBatch doubles each quote, since a backslash escapes nothing in cmd.exe. It also
// doubles the backslashes before a quote, since they do escape in the program that the script starts.
func quoteForBatch(arg string) string {
	isPlain := func(r rune) bool {
		return '0' <= r && r <= '9' || 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || strings.ContainsRune(`-_./:@\`, r)
	}
	if arg != "" && strings.TrimFunc(arg, isPlain) == "" {
		return arg
	}
	var quoted strings.Builder
	for piece := range strings.SplitSeq(arg, `"`) {
		quoted.WriteString(`"` + piece + piece[len(strings.TrimRight(piece, `\`)):] + `"`)
	}
	return quoted.String()
}
