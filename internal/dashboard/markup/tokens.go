package markup

import "iter"

// Tokens yields the pieces of source in order, each with its class in the style sheet, or with none.
func Tokens(language, source string) iter.Seq2[string, string] {
	return func(yield func(text, class string) bool) {
		rules := syntaxOf(language)
		for at := 0; at < len(source); {
			length, class := len(source), ""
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
