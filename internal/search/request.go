package search

import (
	"net/url"
	"path"
	"slices"
	"strings"
	"unicode"

	"github.com/kljensen/snowball/english"
)

// maxRequest bounds the bytes that are read of a request.
const maxRequest = 8192

// request is a query, reduced to what bears on the choice of a tool.
type request struct {
	// topic is its words without those of grammar.
	topic string
	// names are those of its words that look like the name of a tool.
	names []string
	// hasFile and hasURL call for a tool that reads or writes one, whatever the topic.
	hasFile, hasURL bool
}

// chores lists what the request's paths and URLs call for, each with the wordings that would do.
func (r request) chores() (chores [][]string) {
	if r.hasURL {
		chores = append(chores, []string{"fetch URL"})
	}
	if r.hasFile {
		chores = append(chores, []string{"read file", "write file"})
	}
	return chores
}

// readRequest takes a path or a URL for its kind: it is a tool's argument, and its own words would mislead.
func readRequest(query string) (r request) {
	var topic []string
	for field := range strings.FieldsSeq(strings.ToValidUTF8(headAndTail(query, maxRequest), " ")) {
		word := strings.TrimRight(strings.TrimLeft(field, "\"'`‘“([<"), "\"'`’”)]>.,;:!?")
		if site, isURL := siteOf(word); isURL {
			topic, r.hasURL = append(topic, "web page URL", site), true
		} else if kind, isPath := kindOfPath(word); isPath {
			topic, r.hasFile = append(topic, kind), r.hasFile || strings.HasSuffix(kind, " file")
		} else {
			if isIdentifier(word) {
				r.names = append(r.names, word)
			}
			topic = append(topic, slices.DeleteFunc(runs(word), func(run string) bool { return english.IsStopWord(strings.ToLower(run)) })...)
		}
	}
	r.topic = strings.Join(topic, " ")
	return r
}

// passage is what is embedded of the request.
func (r request) passage() string { return headAndTail(r.topic, maxPassage) }

// headAndTail shortens text to limit bytes. People ask before or after what they paste.
func headAndTail(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return clip(text, limit/2-1) + " " + strings.ToValidUTF8(text[len(text)-limit/2:], "")
}

// siteOf returns "youtube" for https://www.youtube.com/watch, since a site may have tools of its own.
func siteOf(word string) (site string, isURL bool) {
	if !strings.HasPrefix(word, "http://") && !strings.HasPrefix(word, "https://") {
		return "", false
	}
	address, err := url.Parse(word)
	if err != nil {
		return "", true
	}
	labels := strings.Split(strings.TrimPrefix(address.Hostname(), "www."), ".")
	return strings.Join(labels[:max(1, len(labels)-1)], " "), true
}

// kindOfPath returns "pdf file" for ~/a/b.pdf, and "b directory" for ~/a/b.
func kindOfPath(word string) (kind string, isPath bool) {
	word = strings.ReplaceAll(word, `\`, "/")
	root, rest, _ := strings.Cut(word, "/")
	if drive := len(root) == 2 && root[1] == ':'; rest == "" || !drive && strings.Trim(root, "~.") != "" {
		return "", false
	}
	if extension := path.Ext(word); len(extension) > 1 && extension != path.Base(word) {
		return extension[1:] + " file", true
	}
	return path.Base(word) + " directory", true
}

// isIdentifier reports whether word is like get_user, get-user or getUser.
func isIdentifier(word string) bool {
	return strings.ContainsAny(word, "_-") || word != "" && unicode.IsLower(rune(word[0])) && word != strings.ToLower(word)
}
