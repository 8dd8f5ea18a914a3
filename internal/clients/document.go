package clients

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"path/filepath"
	"slices"
	"strings"
	"text/scanner"

	"github.com/pelletier/go-toml/v2"
	"github.com/tailscale/hujson"

	"perch/internal/config"
)

// maxDepth keeps the parser, which has no limit of its own, from overflowing the stack.
const maxDepth = 1000

// document is a settings file as a tree of JSON values.
type document struct {
	root hujson.Value
	// breaks are the offsets of the line ends. They are unknown for TOML.
	breaks []int
}

// line is where a value begins, or 0 if that is unknown.
func (d document) line(v hujson.Value) int {
	if d.breaks == nil {
		return 0
	}
	i, _ := slices.BinarySearch(d.breaks, v.StartOffset)
	return i + 1
}

func isTOML(path string) bool { return strings.EqualFold(filepath.Ext(path), ".toml") }

// parse reads a file in the format that its name shows.
func parse(name, text string) (document, error) {
	if isTOML(name) {
		return parseTOML(name, text)
	}
	return parseJSON(name, text)
}

// parseJSON reads JSON with comments and trailing commas. Its errors never repeat the text, which may hold secrets.
func parseJSON(name, text string) (document, error) {
	if nestsTooDeep(text) {
		return document{}, fmt.Errorf("%s is nested past the limit of %d levels", name, maxDepth)
	}
	text += "\n" // The parser needs a line end after a last comment.
	root, err := hujson.Parse([]byte(text))
	if err != nil {
		return document{}, explainSyntax(name, text, err)
	}
	d := document{root: root}
	for i := range len(text) {
		if text[i] == '\n' {
			d.breaks = append(d.breaks, i)
		}
	}
	return d, nil
}

func explainSyntax(name, text string, err error) error {
	var line, column int
	_, _ = fmt.Sscanf(err.Error(), "hujson: line %d, column %d", &line, &column)
	lines := strings.Split(strings.TrimRight(text, "\n"), "\n")
	line = min(max(line, 1), len(lines))
	rest := lines[line-1][min(max(column-1, 0), len(lines[line-1])):]
	cause := "this is not JSON; check the commas, colons, brackets and quotes there"
	switch {
	case errors.Is(err, io.ErrUnexpectedEOF):
		cause = "the text ends before every bracket, quote and comment is closed; close them"
	case strings.HasPrefix(rest, "“") || strings.HasPrefix(rest, "”") || strings.HasPrefix(rest, "‘") || strings.HasPrefix(rest, "'"):
		cause = `JSON takes only straight double quotes; use " there`
	case strings.HasPrefix(rest, "#"):
		cause = "a comment begins with // in JSON"
	case strings.Contains(err.Error(), `literal: "`) && strings.Contains(rest, `\`):
		cause = `a backslash begins an escape in JSON; write each as \\`
	case strings.Contains(err.Error(), `literal: "`):
		cause = "a quote is not closed on its line, or holds a tab; close it, and write a tab as \\t"
	case strings.Contains(err.Error(), "invalid literal"):
		cause = "a word lacks its quotes; put it in double quotes, or write true, false or null in lower case"
	case strings.Contains(err.Error(), "top-level"):
		cause = "more follows after the last bracket; remove it, or the bracket that came too early"
	case strings.Contains(err.Error(), "expecting ','"):
		cause = "a comma or a closing bracket is missing before this; add it"
	}
	return fmt.Errorf("%s, line %d: %s", name, line, cause)
}

// nestsTooDeep counts brackets with Go's scanner, whose strings and comments end where those of JSON do.
func nestsTooDeep(text string) bool {
	tokens := new(scanner.Scanner).Init(strings.NewReader(text))
	tokens.Mode = scanner.ScanStrings | scanner.ScanComments
	tokens.Error = func(*scanner.Scanner, string) {} // The parser reports these.
	depth := 0
	for token := tokens.Scan(); token != scanner.EOF && depth <= maxDepth; token = tokens.Scan() {
		switch token {
		case '[', '{':
			depth++
		case ']', '}':
			depth--
		}
	}
	return depth > maxDepth
}

func decodeTOML(name, text string) (map[string]any, error) {
	values := map[string]any{}
	err := toml.Unmarshal([]byte(text), &values)
	if placed, ok := errors.AsType[*toml.DecodeError](err); ok {
		line, _ := placed.Position()
		return nil, fmt.Errorf("%s, line %d: this is not TOML; check the quotes and brackets there, and that no key comes twice", name, line)
	}
	if err != nil {
		return nil, fmt.Errorf("%s is not TOML; check that no key or table comes twice", name)
	}
	return values, nil
}

// parseTOML converts the table of servers to JSON, so that one reader serves both formats.
func parseTOML(name, text string) (document, error) {
	values, err := decodeTOML(name, text)
	if err != nil {
		return document{}, err
	}
	data, err := json.Marshal(map[string]any{"mcp_servers": values["mcp_servers"]})
	if err != nil {
		return document{}, fmt.Errorf("%s holds a number that is none; remove it", name)
	}
	d, err := parseJSON(name, string(data))
	return document{root: d.root}, err
}

// members yields an object's keys and values, and nothing for any other value.
func members(v hujson.Value) iter.Seq2[string, hujson.Value] {
	return func(yield func(string, hujson.Value) bool) {
		object, _ := v.Value.(*hujson.Object)
		for i := 0; object != nil && i < len(object.Members); i++ {
			if key, _ := scalar(object.Members[i].Name); !yield(key, object.Members[i].Value) {
				return
			}
		}
	}
}

// member finds a key in any letter case. If it is repeated the last one wins, as in the assistants.
func member(v hujson.Value, key string) (found hujson.Value) {
	for name, value := range members(v) {
		if config.FoldKey(name) == config.FoldKey(key) {
			found = value
		}
	}
	return found
}

func elements(v hujson.Value) []hujson.Value {
	if array, ok := v.Value.(*hujson.Array); ok {
		return array.Elements
	}
	return nil
}

// scalar returns a string's value, or a number or a boolean as it was typed.
func scalar(v hujson.Value) (text string, ok bool) {
	if literal, ok := v.Value.(hujson.Literal); ok && !isNull(v) {
		return literal.String(), true
	}
	return "", false
}

func isNull(v hujson.Value) bool   { return v.Value == nil || v.Value.Kind() == 'n' }
func isObject(v hujson.Value) bool { return v.Value != nil && v.Value.Kind() == '{' }
func isArray(v hujson.Value) bool  { return v.Value != nil && v.Value.Kind() == '[' }
