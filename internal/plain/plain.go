// Package plain keeps text from models, servers and files from acting on a terminal.
package plain

import (
	"encoding/json"
	"regexp"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"

	"github.com/tidwall/gjson"
)

// Pattern returns a regular expression that is compiled at its first use, so that commands which need none start sooner.
func Pattern(expression string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expression) })
}

var colourCodes = Pattern("\x1b\\[[0-9;?]*[A-Za-z]")

// Text removes colour codes, and every character that could move the cursor,
// begin an escape sequence or reorder a line. It is safe on the pieces of a
// stream, since no piece can keep an escape character.
func Text(s string) string {
	if strings.Contains(s, "\x1b") {
		s = colourCodes().ReplaceAllString(s, "")
	}
	return strings.Map(func(r rune) rune {
		reorders := '\u202a' <= r && r <= '\u202e' || '\u2066' <= r && r <= '\u2069'
		if reorders || unicode.IsControl(r) && r != '\n' && r != '\t' {
			return -1
		}
		return r
	}, s)
}

// Line is [Text] on a single line.
func Line(s string) string {
	return strings.Join(strings.Fields(Text(s)), " ")
}

// Excerpt is [Line] cut to at most limit characters.
func Excerpt(s string, limit int) string {
	runes := []rune(Line(s))
	if len(runes) <= limit {
		return string(runes)
	}
	return string(runes[:limit-1]) + "…"
}

// JSON encodes a string, or a list of them. It leaves <, > and & as they are, for whoever reads the result.
func JSON[T string | []string](text T) string {
	var encoded strings.Builder
	encoder := json.NewEncoder(&encoded)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(text)
	return strings.TrimSpace(encoded.String())
}

// Strings reads a JSON array as text. Any other value counts as an array of itself, and null as an empty one.
func Strings(value gjson.Result) (list []string) {
	for _, item := range value.Array() {
		list = append(list, item.String())
	}
	return list
}

// Words returns the runs of letters and digits in a text, in lower case.
func Words(text string) []string {
	return strings.FieldsFunc(strings.ToLower(text), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
}

// Ends returns the head and the tail of a text, of size bytes together and in whole characters.
func Ends(text string, size int) (head, tail string) {
	size = max(0, min(size, len(text)))
	return text[:RuneStart(text, size*2/3)], strings.ToValidUTF8(text[len(text)-size/3:], "")
}

// RuneStart moves an offset back to where its character begins, or to the end of the text.
func RuneStart(text string, offset int) int {
	offset = min(offset, len(text))
	for offset > 0 && offset < len(text) && !utf8.RuneStart(text[offset]) {
		offset--
	}
	return offset
}
