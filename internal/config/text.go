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

	"perch/internal/document"
	"perch/internal/statefile"
)

// maxFileSize bounds a settings file, also with its YAML aliases expanded.
const maxFileSize = 4 << 20

// errorAt is a fault on a line of a settings file. [errors.Unwrap] gives the fault without its place.
func errorAt(path string, line int, format string, args ...any) error {
	return fmt.Errorf("%s, line %d: %w", path, line, fmt.Errorf(format, args...))
}

// ReadText reads a settings file with [DecodeText].
func ReadText(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	return DecodeText(path, file)
}

// ReadOptional is [ReadText], but returns fallback for a file that does not exist.
func ReadOptional(path, fallback string) (string, error) {
	text, err := ReadText(path)
	if errors.Is(err, fs.ErrNotExist) {
		return fallback, nil
	}
	return text, err
}

// DecodeText reads settings of a bounded size, and returns UTF-8 with "\n" line ends. Errors call them name.
func DecodeText(name string, source io.Reader) (string, error) {
	data, err := io.ReadAll(io.LimitReader(source, maxFileSize+1))
	if err != nil {
		return "", err
	}
	if len(data) > maxFileSize {
		return "", fmt.Errorf("%s is past the limit of %d MiB; make it smaller", name, maxFileSize>>20)
	}
	text, err := document.Text(append(impliedMark(data), data...))
	text = strings.NewReplacer("\r\r\n", "\n", "\r\n", "\n", "\r", "\n").Replace(strings.TrimRight(text, "\x1a\x00"))
	lines := strings.Split(text, "\n")
	for i, line := range lines {
		lines[i] = strings.TrimLeft(line, "\uFEFF") // Files that were joined have marks in the middle.
	}
	if err != nil {
		return mendComments(name, lines)
	}
	return strings.Join(lines, "\n"), nil
}

// impliedMark is the byte order mark that UTF-16 settings may leave out. YAML and
// JSON begin with an ASCII character, so its zero byte gives the order.
func impliedMark(data []byte) []byte {
	switch bytes.IndexByte(data[:min(len(data), 2)], 0) {
	case 0:
		return []byte{0xFE, 0xFF}
	case 1:
		return []byte{0xFF, 0xFE}
	default:
		return nil
	}
}

// mendComments accepts a file that only its comments keep from being UTF-8, as older
// Windows editors save it. Any other such line is an error, since no value may be guessed.
func mendComments(name string, lines []string) (string, error) {
	for i, line := range lines {
		switch trimmed := strings.TrimSpace(line); {
		case utf8.ValidString(line):
		case strings.HasPrefix(trimmed, "#") || strings.HasPrefix(trimmed, "//"):
			lines[i], _ = charmap.Windows1252.NewDecoder().String(line)
		default:
			return "", errorAt(name, i+1, "this is not UTF-8 text; save the file as UTF-8")
		}
	}
	text := strings.Join(lines, "\n")
	if impliedMark([]byte(text)) != nil { // Once saved, it would be read as UTF-16.
		return "", errorAt(name, 1, "this is not UTF-8 or UTF-16 text; save the file as UTF-8")
	}
	return text, nil
}

// WriteText replaces a file with text, as UTF-8 with the line ends that the file had.
func WriteText(path, text string) error {
	if earlier, _ := os.ReadFile(path); bytes.Contains(earlier, []byte("\r\n")) {
		text = strings.ReplaceAll(text, "\n", "\r\n")
	}
	return statefile.WriteFile(path, []byte(text))
}

// checkGrowth refuses an edit that would make a file too large to read, even if its lines end in CRLF.
func checkGrowth(path, before, after string) error {
	if len(after) > len(before) && len(after)+strings.Count(after, "\n") > maxFileSize {
		return fmt.Errorf("nothing is changed, since %s would grow past the limit of %d MiB; remove something from it", path, maxFileSize>>20)
	}
	return nil
}

// isPlainText reports whether a value would read back unchanged from a settings file.
func isPlainText(text string) bool {
	return utf8.ValidString(text) && !strings.ContainsAny(strings.ReplaceAll(text, "\r\n", ""), "\r\x00")
}

// hasCurlyQuote reports whether a word processor has replaced the quote that opens text.
func hasCurlyQuote(text string) bool {
	return strings.HasPrefix(text, "“") || strings.HasPrefix(text, "‘")
}
