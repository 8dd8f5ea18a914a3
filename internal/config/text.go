package config

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// maxFileSize bounds a settings file, also with its YAML aliases expanded.
const maxFileSize = 4 << 20

// lineError is a fault at a place in a settings file.
type lineError struct {
	path  string
	line  int
	cause error
}

func (e *lineError) Error() string { return fmt.Sprintf("%s, line %d: %v", e.path, e.line, e.cause) }

func errorAt(path string, line int, format string, args ...any) error {
	return &lineError{path, line, fmt.Errorf(format, args...)}
}

// readText reads a file as an editor on any system saved it, and returns
// UTF-8 with plain line ends.
func readText(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxFileSize+1))
	if err != nil {
		return "", err
	}
	if len(data) > maxFileSize {
		return "", fmt.Errorf("%s is past the limit of %d MiB; make it smaller", path, maxFileSize>>20)
	}
	// UTF-16 without a byte order mark shows in the zero beside its first character.
	var unmarked transform.Transformer = transform.Nop
	if i := bytes.IndexByte(data, 0); i == 0 || i == 1 {
		unmarked = unicode.UTF16(i == 1, unicode.IgnoreBOM).NewDecoder()
	}
	if data, _, err = transform.Bytes(unicode.BOMOverride(unmarked), data); err != nil {
		return "", fmt.Errorf("%s is not text: %w; save it as UTF-8", path, err)
	}
	text := strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(strings.TrimRight(string(data), "\x1a"))
	lines := strings.Split(text, "\n")
	for i, line := range lines {
		switch {
		case utf8.ValidString(line):
		case strings.HasPrefix(strings.TrimSpace(line), "#"):
			lines[i] = strings.ToValidUTF8(line, "?")
		default:
			return "", errorAt(path, i+1, "this is not UTF-8 text; save the file as UTF-8")
		}
	}
	return strings.Join(lines, "\n"), nil
}
