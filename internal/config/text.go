package config

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"perch/internal/statefile"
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

// ReadText reads a file with [DecodeText].
func ReadText(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	return DecodeText(path, file)
}

// DecodeText reads settings as an editor on any system saved them, and returns
// UTF-8 with plain line ends. Errors call them name.
func DecodeText(name string, source io.Reader) (string, error) {
	data, err := io.ReadAll(io.LimitReader(source, maxFileSize+1))
	if err != nil {
		return "", err
	}
	if len(data) > maxFileSize {
		return "", fmt.Errorf("%s is past the limit of %d MiB; make it smaller", name, maxFileSize>>20)
	}
	var unmarked transform.Transformer = transform.Nop
	if looksLikeUTF16(data) {
		isLittleEndian := unicode.Endianness(data[0] != 0)
		unmarked = unicode.UTF16(isLittleEndian, unicode.IgnoreBOM).NewDecoder()
	}
	if data, _, err = transform.Bytes(unicode.BOMOverride(unmarked), data); err != nil {
		return "", fmt.Errorf("%s is not text: %w; save it as UTF-8", name, err)
	}
	text := strings.NewReplacer("\r\r\n", "\n", "\r\n", "\n", "\r", "\n").Replace(strings.TrimRight(string(data), "\x1a\x00"))
	lines := strings.Split(text, "\n")
	for i, line := range lines {
		line = strings.TrimLeft(line, "\uFEFF") // files that were joined have one in the middle
		switch trimmed := strings.TrimSpace(line); {
		case utf8.ValidString(line):
			lines[i] = line
		case strings.HasPrefix(trimmed, "#") || strings.HasPrefix(trimmed, "//"):
			// A wrong guess at a comment's encoding harms nothing.
			lines[i], _ = charmap.Windows1252.NewDecoder().String(line)
		default:
			return "", errorAt(name, i+1, "this is not UTF-8 text; save the file as UTF-8")
		}
	}
	text = strings.Join(lines, "\n")
	if looksLikeUTF16([]byte(text)) { // so it would be misread once it is saved as UTF-8
		return "", errorAt(name, 1, "this is not UTF-8 or UTF-16 text; save the file as UTF-8")
	}
	return text, nil
}

// looksLikeUTF16 knows a text without a byte order mark by the zero beside its first character.
func looksLikeUTF16(data []byte) bool { return bytes.IndexByte(data[:min(len(data), 2)], 0) >= 0 }

// checkGrowth refuses an edit whose result could not be read again, were its lines to end in CRLF.
func checkGrowth(path, before, after string) error {
	if len(after) > len(before) && len(after)+strings.Count(after, "\n") > maxFileSize {
		return fmt.Errorf("nothing is changed, since %s would grow past the limit of %d MiB; remove something from it", path, maxFileSize>>20)
	}
	return nil
}

func isPlainText(text string) bool {
	return utf8.ValidString(text) && !strings.ContainsAny(strings.ReplaceAll(text, "\r\n", ""), "\r\x00")
}

// WriteText replaces a file with text, as UTF-8 with the line ends that the file had.
func WriteText(path, text string) error {
	if earlier, _ := os.ReadFile(path); bytes.Contains(earlier, []byte("\r\n")) {
		text = strings.ReplaceAll(text, "\n", "\r\n")
	}
	return statefile.WriteFile(path, []byte(text))
}

// readOptional is [ReadText], with fallback for a file that is not there.
func readOptional(path, fallback string) (string, error) {
	text, err := ReadText(path)
	if errors.Is(err, fs.ErrNotExist) {
		return fallback, nil
	}
	return text, err
}
