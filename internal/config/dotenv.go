package config

import (
	"errors"
	"strings"
	"unicode"
)

// ReadDotenv reads another file in the format of .env.
func ReadDotenv(path string) (values map[string]string, warnings []string, err error) {
	text, err := ReadText(path)
	values, warnings = parseDotenv(path, text)
	return values, warnings, err
}

// parseDotenv reads NAME=value lines. Values are literal: "$" means nothing,
// and only double quotes know escapes. Warnings never repeat a line's text.
func parseDotenv(path, text string) (values map[string]string, warnings []string) {
	values = map[string]string{}
	setOn := map[string]int{}
	for line := 1; text != ""; {
		found, err := parseAssignment(text)
		switch earlier, repeated := values[found.name]; {
		case err != nil:
			warnings = append(warnings, errorAt(path, line, "%w (this line is ignored)", err).Error())
			_, found.rest, _ = strings.Cut(text, "\n")
		case found.name != "":
			if repeated && earlier != found.value {
				warnings = append(warnings, errorAt(path, line, "%s is also set on line %d (which is ignored)", found.name, setOn[found.name]).Error())
			}
			values[found.name], setOn[found.name] = found.value, line
		}
		line += strings.Count(text[:len(text)-len(found.rest)], "\n")
		text = found.rest
	}
	return values, warnings
}

// assignment is a statement of .env, and the text after it. A blank line or a comment has no name.
type assignment struct{ name, value, comment, rest string }

// parseAssignment reads the first line of text, or more of them for a quoted value.
func parseAssignment(text string) (a assignment, err error) {
	line, rest, _ := strings.Cut(text, "\n")
	if isFiller(line) {
		return assignment{rest: rest}, nil
	}
	left, right, found := strings.Cut(line, "=")
	words := strings.Fields(left)
	if len(words) == 2 && (strings.EqualFold(words[0], "export") || strings.EqualFold(words[0], "set")) {
		words = words[1:]
	}
	if !found || len(words) != 1 || !isVariableName(words[0]) {
		return a, errors.New("this is not NAME=value, with a name of letters, digits and underscores")
	}
	switch value := strings.TrimLeftFunc(right, unicode.IsSpace); {
	case strings.HasPrefix(value, `"`) || strings.HasPrefix(value, "'"):
		a, err = parseQuoted(text[len(line)-len(value):])
	case strings.HasPrefix(value, "“") || strings.HasPrefix(value, "‘"):
		err = errors.New("the value is in curly quotes; use straight ones")
	default:
		value, _, _ = strings.Cut(right, " #")
		value, _, _ = strings.Cut(value, "\t#")
		a = assignment{value: strings.TrimSpace(value), comment: strings.TrimSpace(right[len(value):]), rest: rest}
	}
	a.name = words[0]
	return a, err
}

// parseQuoted reads the quoted value at the start of text, and the rest of its last line.
func parseQuoted(text string) (assignment, error) {
	quote := text[0]
	var out strings.Builder
	for i := 1; i < len(text); i++ {
		switch c := text[i]; {
		case c == quote:
			after, rest, _ := strings.Cut(text[i+1:], "\n")
			if !isFiller(after) {
				return assignment{}, errors.New("the value's quotes do not pair up; close the quote at the end of the value")
			}
			return assignment{value: out.String(), comment: strings.TrimSpace(after), rest: rest}, nil
		case c == '\\' && quote == '"' && i+1 < len(text) && strings.IndexByte(`"\n`, text[i+1]) >= 0:
			i++
			if text[i] == 'n' {
				out.WriteByte('\n')
			} else {
				out.WriteByte(text[i])
			}
		default:
			out.WriteByte(c)
		}
	}
	return assignment{}, errors.New("the value's quote is never closed; close it")
}

func isVariableName(name string) bool {
	return name != "" && !unicode.IsDigit(rune(name[0])) && !strings.ContainsFunc(name, func(r rune) bool {
		return r != '_' && (r > unicode.MaxASCII || !unicode.IsLetter(r) && !unicode.IsDigit(r))
	})
}
