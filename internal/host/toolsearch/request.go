package toolsearch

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
	// topic is its words without those of grammar and courtesy.
	topic string
	// names are those of its words that look like the name of a tool.
	names []string
	// chores are what its paths and URLs call for, whatever its topic.
	chores []string
}

// The chores.
const (
	readFile  = "read file"
	writeFile = "write file"
	fetchURL  = "fetch URL"
)

// courtesy is how people ask. These words are rare among tools, so BM25 would take them for telling.
var courtesy = strings.Fields("please help tell give want need like would could may might must shall let know also well really " +
	"thanks thank hi hello something anything m d ll re ve")

// producing verbs make a file that follows in their sentence an output.
var producing = strings.Fields("save store write put export create generate draft make")

// readRequest takes a path or a URL for its kind: it is a tool's argument, and its own words would mislead.
func readRequest(query string) (r request) {
	var topic []string
	fileChore := readFile
	for field := range strings.FieldsSeq(headAndTail(query, maxRequest)) {
		word := strings.TrimRight(strings.TrimLeft(field, "\"'`‘“([<"), "\"'`’”)]>.,;:!?")
		if site, isURL := siteOf(word); isURL {
			topic, r.chores = append(topic, "web page URL", site), append(r.chores, fetchURL)
		} else if kind, isPath := kindOfPath(word); isPath {
			if topic = append(topic, kind); strings.HasSuffix(kind, " file") {
				r.chores = append(r.chores, fileChore)
			}
		} else {
			if isIdentifier(word) {
				r.names = append(r.names, word)
			}
			for _, run := range runs(word) {
				lower := strings.ToLower(run)
				if slices.Contains(producing, english.Stem(lower, false)) || slices.Contains(producing, lower) {
					fileChore = writeFile
				}
				if !english.IsStopWord(lower) && !slices.Contains(courtesy, lower) {
					topic = append(topic, run)
				}
			}
		}
		if strings.ContainsAny(field[len(field)-1:], ".!?") {
			fileChore = readFile
		}
	}
	if len(topic) == 0 { // as in a search for "help"
		topic = runs(clip(query, maxRequest))
	}
	r.topic = strings.Join(topic, " ")
	slices.Sort(r.chores)
	r.chores = slices.Compact(r.chores)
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
