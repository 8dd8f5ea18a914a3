// Package highlight divides code into the tokens that get a colour. It takes one pass and no
// regular expressions, since a long block is drawn again for every word that a model adds to it.
// [Tokens] yields each token with its [Class], by the rules of a small table of languages.
package highlight

import (
	"iter"
	"strings"
)

// Class is the kind of a token, or "" for text that gets no colour.
type Class string

// The values of the classes are their names in the dashboard's style sheet.
const (
	Comment  Class = "c"
	Keyword  Class = "k"
	Quoted   Class = "s"
	Literal  Class = "n"
	Function Class = "f"
	Property Class = "p"
	Added    Class = "ins"
	Removed  Class = "del"
)

// Tokens yields the pieces of source in order. In an unknown language, it is all one piece.
func Tokens(language, source string) iter.Seq2[string, Class] {
	return func(yield func(string, Class) bool) {
		rules := languages()[strings.ToLower(language)]
		for at := 0; at < len(source); {
			length, class := len(source), Class("")
			if rules != nil {
				length, class = rules.token(source, at)
			}
			if !yield(source[at:at+length], class) {
				return
			}
			at += length
		}
	}
}

// token returns the length, never zero, and the class of what begins at source[at].
func (s *syntax) token(source string, at int) (length int, class Class) {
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
		// In a shell, "$#" and "a#b" do not start a comment.
		if strings.HasPrefix(rest, opener) && (opener != "#" || before <= ' ') {
			return lineLength(rest), Comment
		}
	}
	for _, span := range s.spans {
		// An apostrophe within a word opens nothing, but a prefix such as Python's f does.
		if strings.HasPrefix(rest, span.open) && (span.open != "'" || !s.prose || !isWord(before)) {
			length = span.length(rest)
			if length == 0 {
				break
			}
			if s.keys && strings.HasPrefix(rest[length:], ":") {
				return length, Property
			}
			return length, span.class
		}
	}
	return 1, ""
}

func (s *syntax) word(rest, before string) (length int, class Class) {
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
		class = Keyword
	case s.tags && strings.HasPrefix(after, "="):
		class = Property
	case s.tags:
	case s.keys && (strings.HasPrefix(after, ": ") || strings.HasPrefix(after, ":\n") || strings.HasPrefix(after, " = ")):
		class = Property
	case isNumber || constants()[word]:
		class = Literal
	case s.keywords[word] && !strings.HasSuffix(before, "."):
		class = Keyword
	case strings.HasPrefix(after, "("):
		class = Function
	}
	return length, class
}

// length measures the span that opens rest. It is zero if the opening mark turns out to be something else.
func (s span) length(rest string) int {
	for i := len(s.open); i < len(rest); i++ {
		switch {
		case strings.HasPrefix(rest[i:], s.close):
			return i + len(s.close)
		case s.oneCharacter && rest[1] != '\\' && (i > 4 || i > 1 && rest[1] < 0x80):
			return 0 // It is a Rust lifetime or a Haskell prime.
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
