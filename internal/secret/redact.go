// Package secret keeps keys, tokens and passwords out of logs, errors and prompts.
//
// A [Redactor] is a list of known secret values, and cuts them from text and JSON.
// A [Writer] does the same for a stream, such as a child process's stderr.
// A [Concealer] finds secrets that it was not told of, by their looks.
package secret

import (
	"cmp"
	"encoding/json"
	"net/url"
	"slices"
	"strings"
	"unicode"

	"github.com/tidwall/gjson"
)

// Mask stands in the place of a secret.
const Mask = "[secret]"

// Redactor lists the values that must not be shown. The zero value cuts nothing.
type Redactor []string

// With returns a redactor that cuts more values too.
func (r Redactor) With(values ...string) Redactor { return append(slices.Clip(r), values...) }

// Text replaces each secret with [Mask]: as it is, as a URL's query spells it,
// and as a JSON string does. Each line of a secret counts as a secret.
func (r Redactor) Text(text string) string {
	var found []string
	for _, value := range r {
		for line := range strings.SplitSeq(value, "\n") {
			if isPlaceholder(line) {
				continue
			}
			quoted := string(gjson.AppendJSONString(nil, line))
			for _, spelling := range []string{line, url.QueryEscape(line), quoted[1 : len(quoted)-1]} {
				if strings.Contains(text, spelling) {
					found = append(found, spelling)
				}
			}
		}
	}
	// The longest go first, so that a secret which holds another is cut whole.
	slices.SortFunc(found, func(a, b string) int { return cmp.Compare(len(b), len(a)) })
	for _, spelling := range found {
		text = strings.ReplaceAll(text, spelling, Mask)
	}
	return text
}

// JSON is [Redactor.Text] for JSON. It returns nil if what is left is no longer valid.
func (r Redactor) JSON(data json.RawMessage) json.RawMessage {
	if redacted := json.RawMessage(r.Text(string(data))); json.Valid(redacted) {
		return redacted
	}
	return nil
}

// isPlaceholder spares values such as "1", "true" and "8080", whose removal would garble ordinary text.
func isPlaceholder(value string) bool {
	only := func(is func(rune) bool) bool { return strings.TrimFunc(value, is) == "" }
	return len(value) < 4 || len(value) < 6 && (only(unicode.IsLetter) || only(unicode.IsDigit))
}
