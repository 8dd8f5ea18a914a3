package config

import (
	"errors"
	"strings"
	"unicode"
)

// parseDotenv reads NAME=value lines. Values are literal: "$" means nothing,
// and only double quotes know escapes. Warnings never repeat a line's text.
func parseDotenv(path, text string) (values map[string]string, warnings []string) {
	values = map[string]string{}
	for line := 1; text != ""; {
		name, value, rest, err := parseAssignment(text)
		switch {
		case err != nil:
			warnings = append(warnings, errorAt(path, line, "%w (this line is ignored)", err).Error())
			_, rest, _ = strings.Cut(text, "\n")
		case name != "":
			values[name] = value
		}
		line += strings.Count(text[:len(text)-len(rest)], "\n")
		text = rest
	}
	return values, warnings
}

// parseAssignment reads the first line of text, or more of them for a quoted
// value. A blank line or a comment has no name.
func parseAssignment(text string) (name, value, rest string, err error) {
	line, rest, _ := strings.Cut(text, "\n")
	if trimmed := strings.TrimSpace(line); trimmed == "" || trimmed[0] == '#' {
		return "", "", rest, nil
	}
	left, right, found := strings.Cut(line, "=")
	words := strings.Fields(left)
	if len(words) == 2 && (strings.EqualFold(words[0], "export") || strings.EqualFold(words[0], "set")) {
		words = words[1:]
	}
	if !found || len(words) != 1 || !isVariableName(words[0]) {
		return "", "", "", errors.New("this is not NAME=value, with a name of letters, digits and underscores")
	}
	value = strings.TrimLeftFunc(right, unicode.IsSpace)
	switch {
	case strings.HasPrefix(value, `"`) || strings.HasPrefix(value, "'"):
		value, rest, err = parseQuoted(text[len(line)-len(value):])
	case strings.HasPrefix(value, "“") || strings.HasPrefix(value, "‘"):
		err = errors.New("the value is in curly quotes; use straight ones")
	default:
		value, _, _ = strings.Cut(right, " #")
		value, _, _ = strings.Cut(value, "\t#")
		value = strings.TrimSpace(value)
	}
	return words[0], value, rest, err
}

// parseQuoted reads the quoted value at the start of text, and the rest of its last line.
func parseQuoted(text string) (value, rest string, err error) {
	quote := text[0]
	var out strings.Builder
	for i := 1; i < len(text); i++ {
		switch c := text[i]; {
		case c == quote:
			after, rest, _ := strings.Cut(text[i+1:], "\n")
			if after = strings.TrimSpace(after); after != "" && after[0] != '#' {
				return "", "", errors.New("the value's quotes do not pair up; close the quote at the end of the value")
			}
			return out.String(), rest, nil
		case c == '\\' && quote == '"' && i+1 < len(text) && strings.IndexByte(`"\n`, text[i+1]) >= 0:
			i++
			out.WriteByte("\"\\\n"[strings.IndexByte(`"\n`, text[i])])
		default:
			out.WriteByte(c)
		}
	}
	return "", "", errors.New("the value's quote is never closed; close it")
}

func isVariableName(name string) bool {
	return name != "" && !unicode.IsDigit(rune(name[0])) && !strings.ContainsFunc(name, func(r rune) bool {
		return r != '_' && (r > unicode.MaxASCII || !unicode.IsLetter(r) && !unicode.IsDigit(r))
	})
}
