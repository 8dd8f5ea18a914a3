// Package document turns the bytes of a person's file into text.
//
// [Text] is the one way in for settings, secrets, other assistants' files and attachments.
package document

import (
	"bytes"
	"errors"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// ErrNotText means that a file is binary, or in an encoding that it does not declare.
var ErrNotText = errors.New("it is not text in UTF-8 or UTF-16")

// Text decodes UTF-8, or the UTF-16 that a byte order mark declares, and drops the mark.
// It never guesses at an encoding, since a wrong guess would change a password or a path in silence.
//
// With [ErrNotText] it still returns the text, with the bad bytes in place, so that a caller can name their line.
func Text(data []byte) (string, error) {
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil || !utf8.Valid(text) || bytes.ContainsRune(text, 0) {
		return string(text), ErrNotText
	}
	return string(text), nil
}
