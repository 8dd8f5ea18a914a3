package markup

import (
	"html/template"
	"strings"
)

// The kinds of token, as classes of the style sheet.
const (
	comment  = "c"
	keyword  = "k"
	quoted   = "s"
	literal  = "n"
	function = "f"
	property = "p"
	added    = "ins"
	removed  = "del"
)

// linesTogether is how many lines share a box. A browser lays out again only the box that grew.
const linesTogether = 40

// Code highlights source, in one pass and without regular expressions: a long
// block is rendered again for every token that a model adds to it.
func Code(language, source string) template.HTML {
	var out codeWriter
	out.Grow(4 * len(source))
	out.WriteString(`<pre tabindex="0"><code><span class="lines">`)
	written, at := 0, 0
	for text, class := range Tokens(language, source) {
		if class != "" { // what has none is written in one piece
			out.token(source[written:at], "")
			out.token(text, class)
			written = at + len(text)
		}
		at += len(text)
	}
	out.token(source[written:], "")
	out.WriteString("</span></code></pre>")
	return template.HTML(out.String())
}

type codeWriter struct {
	strings.Builder
	lines int
}

var escaper = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;", "\x00", "\uFFFD")

func (w *codeWriter) token(text, class string) {
	for line := range strings.Lines(text) {
		if w.lines == linesTogether {
			w.lines = 0
			w.WriteString(`</span><span class="lines">`)
		}
		if class != "" {
			w.WriteString(`<span class="`)
			w.WriteString(class)
			w.WriteString(`">`)
		}
		if _, _ = escaper.WriteString(w, line); class != "" {
			w.WriteString("</span>")
		}
		if strings.HasSuffix(line, "\n") {
			w.lines++
		}
	}
}

// token returns the length, never zero, and the class of what begins at source[at].
func (s *syntax) token(source string, at int) (length int, class string) {
	rest, before := source[at:], byte('\n')
	if at > 0 {
		before = source[at-1]
	}
	if s.byLine != nil {
		return min(lineLength(rest)+1, len(rest)), s.byLine[rest[0]]
	}
	if rest[0] <= ' ' {
		return 1, ""
	}
	if isWord(rest[0]) {
		return s.word(rest, source[:at])
	}
	for _, opener := range s.comments {
		// In a shell, "$#" and "a#b" are no comments.
		if strings.HasPrefix(rest, opener) && (opener != "#" || before <= ' ') {
			return lineLength(rest), comment
		}
	}
	for _, span := range s.spans {
		// An apostrophe within a word opens nothing, but a prefix such as Python's f does.
		if strings.HasPrefix(rest, span.open) && (span.open != "'" || !s.prose || !isWord(before)) {
			if length = span.length(rest); length == 0 {
				break
			}
			if s.keys && strings.HasPrefix(rest[length:], ":") {
				return length, property
			}
			return length, span.class
		}
	}
	return 1, ""
}

func (s *syntax) word(rest, before string) (length int, class string) {
	isNumber := rest[0] >= '0' && rest[0] <= '9'
	for length < len(rest) && (isWord(rest[length]) || s.prose && rest[length] == '-' ||
		isNumber && rest[length] == '.' && length+1 < len(rest) && rest[length+1] != '.') {
		length++
	}
	word, after := rest[:length], rest[length:]
	if s.anyCase {
		word = strings.ToLower(word)
	}
	switch {
	case s.tags && (strings.HasSuffix(before, "<") || strings.HasSuffix(before, "</")):
		class = keyword
	case s.tags && strings.HasPrefix(after, "="):
		class = property
	case s.tags:
	case s.keys && (strings.HasPrefix(after, ": ") || strings.HasPrefix(after, ":\n") || strings.HasPrefix(after, " = ")):
		class = property
	case isNumber || constants()[word]:
		class = literal
	case s.keywords[word] && !strings.HasSuffix(before, "."):
		class = keyword
	case strings.HasPrefix(after, "("):
		class = function
	}
	return length, class
}

// length is that of the span at the start of rest, or zero if there is none after all.
func (s span) length(rest string) int {
	for i := len(s.open); i < len(rest); i++ {
		switch {
		case strings.HasPrefix(rest[i:], s.close):
			return i + len(s.close)
		case s.oneCharacter && rest[1] != '\\' && (i > 4 || i > 1 && rest[1] < 0x80):
			return 0 // a lifetime, or a prime
		case rest[i] == '\n' && !s.multiline:
			return i
		case rest[i] == '\\' && !s.raw:
			i++
		}
	}
	return len(rest)
}

func lineLength(rest string) int {
	line, _, _ := strings.Cut(rest, "\n")
	return len(line)
}

func isWord(b byte) bool {
	return b == '_' || b >= 0x80 || b >= '0' && b <= '9' || b|0x20 >= 'a' && b|0x20 <= 'z'
}
