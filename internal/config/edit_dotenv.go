package config

import (
	"fmt"
	"maps"
	"strings"
	"unicode"
	"unicode/utf8"
)

// setVariable returns the text of a .env file with a variable set, in its place if it has one.
func setVariable(path, text, name, value string) (string, error) {
	if !isVariableName(name) {
		return "", fmt.Errorf("%q cannot name a variable; use letters, digits and underscores", name)
	}
	value = strings.ReplaceAll(value, "\r\n", "\n")
	if !utf8.ValidString(value) || strings.ContainsAny(value, "\r\x00") {
		return "", fmt.Errorf("the value of %s is not plain text; copy it again", name)
	}
	want, _ := parseDotenv(path, text)
	if earlier, set := want[name]; set && earlier == value {
		return text, nil
	}
	want[name] = value

	var out strings.Builder
	replaced := false
	for rest := text; rest != ""; {
		found, err := parseAssignment(rest)
		if err != nil {
			_, found.rest, _ = strings.Cut(rest, "\n")
		}
		if statement := rest[:len(rest)-len(found.rest)]; err == nil && found.name == name {
			left, _, _ := strings.Cut(statement, "=")
			out.WriteString(strings.TrimRight(left+"="+quoteValue(value)+" "+found.comment, " ") + "\n")
			replaced = true
		} else {
			out.WriteString(strings.TrimSuffix(statement, "\n") + "\n")
		}
		rest = found.rest
	}
	if !replaced {
		out.WriteString(name + "=" + quoteValue(value) + "\n")
	}
	// A quote that was left open above could swallow the new line.
	if got, _ := parseDotenv(path, out.String()); !maps.Equal(got, want) {
		return "", fmt.Errorf("%s has a quote that is never closed, so %s cannot be added; close it", path, name)
	}
	return out.String(), nil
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
