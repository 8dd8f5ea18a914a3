package proc

import (
	"fmt"
	"path/filepath"
	"strings"
)

// BatchLine is the command line by which cmd.exe runs a script such as npx.cmd, with each
// argument staying one argument, and text. It is "" for a program that is no such script.
func BatchLine(program string, args []string) (string, error) {
	if ext := strings.ToLower(filepath.Ext(program)); ext != ".cmd" && ext != ".bat" {
		return "", nil
	}
	// No quoting stops %NAME%, but an empty piece of %cd% after each percent sign does.
	escape := strings.NewReplacer(`%`, `%%cd:~,%`)
	words := []string{`"` + escape.Replace(program) + `"`}
	for i, arg := range args {
		if strings.ContainsAny(arg, "\r\n\x00") {
			return "", fmt.Errorf("argument %d of %s holds a line break, which Windows cannot pass to a script; remove it", i+1, program)
		}
		words = append(words, escape.Replace(quoteForBatch(arg)))
	}
	// Extensions on, for the piece of %cd%; !NAME! and the registry's AutoRun off.
	return `cmd.exe /d /e:on /v:off /s /c "` + strings.Join(words, " ") + `"`, nil
}

// quoteForBatch doubles a quote, since cmd.exe takes no backslash for an escape. It
// doubles the backslashes before one, since the program behind the script does.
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
