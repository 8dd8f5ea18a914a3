package config

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode"
)

// setVariables returns the text of a .env file with variables set, each in its place if it has one.
func setVariables(path, text string, values map[string]string) (string, error) {
	had, _ := parseDotenv(path, text)
	want := maps.Clone(had)
	for name, value := range values {
		if !isVariableName(name) {
			return "", fmt.Errorf("%q cannot name a variable; use letters, digits and underscores", name)
		}
		if !isPlainText(value) {
			return "", fmt.Errorf("the value of %s is not plain text; copy it again", name)
		}
		want[name] = strings.ReplaceAll(value, "\r\n", "\n")
	}
	if maps.Equal(had, want) {
		return text, nil
	}

	var out strings.Builder
	for rest := text; rest != ""; {
		found, err := parseAssignment(rest)
		if err != nil {
			_, found.rest, _ = strings.Cut(rest, "\n")
		}
		if statement := rest[:len(rest)-len(found.rest)]; err == nil && want[found.name] != had[found.name] {
			left, _, _ := strings.Cut(statement, "=")
			out.WriteString(strings.TrimRight(left+"="+quoteValue(want[found.name])+" "+found.comment, " ") + "\n")
		} else {
			out.WriteString(strings.TrimSuffix(statement, "\n") + "\n")
		}
		rest = found.rest
	}
	for _, name := range slices.Sorted(maps.Keys(values)) {
		if _, replaced := had[name]; !replaced {
			out.WriteString(name + "=" + quoteValue(want[name]) + "\n")
		}
	}
	// A quote that was left open above could swallow a new line.
	if got, _ := parseDotenv(path, out.String()); !maps.Equal(got, want) {
		return "", fmt.Errorf("%s has a quote that is never closed, so nothing can be added; close it", path)
	}
	return out.String(), checkGrowth(path, text, out.String())
}

func quoteValue(value string) string {
	switch {
	case !strings.ContainsFunc(value, func(r rune) bool { return r <= ' ' || r > unicode.MaxASCII || strings.ContainsRune(`"'#$\`, r) }):
		return value
	case !strings.ContainsAny(value, "'\n"):
		return "'" + value + "'"
	default:
		return `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`).Replace(value) + `"`
	}
}
