package dashboard

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"perch/internal/config"
)

func commandLine(server config.Server) string {
	if server.Command == "" {
		return ""
	}
	return joinWords(append([]string{server.Command}, server.Args...))
}

// splitWords reads a command line with quotes. A backslash is itself, as Windows' paths need, and no shell runs.
func splitWords(line string) (words []string, err error) {
	var word strings.Builder
	var quote rune
	begun := false
	for _, r := range line + " " {
		switch {
		case quote != 0 && r == quote:
			quote = 0
		case quote == 0 && (r == '"' || r == '\''):
			quote, begun = r, true
		case quote != 0 || !unicode.IsSpace(r):
			word.WriteRune(r)
			begun = true
		case begun:
			words = append(words, word.String())
			begun = false
			word.Reset()
		}
	}
	if quote != 0 {
		return nil, fmt.Errorf("the command has a %c that is never closed", quote)
	}
	if cmp.Or(words...) == "" {
		return nil, errors.New("the command is empty; it looks like `npx -y some-mcp-server`")
	}
	return words, nil
}

func joinWords(words []string) string {
	quoted := slices.Clone(words)
	for i, word := range quoted {
		if word == "" || strings.ContainsAny(word, `"'`) || strings.ContainsFunc(word, unicode.IsSpace) {
			quoted[i] = "'" + strings.ReplaceAll(word, "'", `'"'"'`) + "'"
		}
	}
	return strings.Join(quoted, " ")
}
