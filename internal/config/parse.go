package config

import (
	"errors"
	"fmt"
	"io"
	"regexp"
	"sort"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// parseDocument parses a YAML file's text into a document node, which has no
// content if the file is empty.
func parseDocument(path, text string) (*yaml.Node, error) {
	text, err := indentWithSpaces(path, text)
	if err != nil {
		return nil, err
	}
	document, err := parseYAML(text)
	if err != nil {
		return nil, explainSyntax(path, text, err)
	}
	if expandedSize(document, map[*yaml.Node]int{}) > maxFileSize {
		return nil, fmt.Errorf("%s is past the limit of %d MiB with its aliases expanded; use fewer aliases", path, maxFileSize>>20)
	}
	return document, nil
}

// parseYAML returns the only document in text that is not empty.
func parseYAML(text string) (*yaml.Node, error) {
	decoder := yaml.NewDecoder(strings.NewReader(text))
	first := &yaml.Node{Kind: yaml.DocumentNode}
	for {
		var document yaml.Node
		switch err := decoder.Decode(&document); {
		case errors.Is(err, io.EOF):
			return first, nil
		case err != nil:
			return nil, err
		case len(document.Content) == 0 || isNull(document.Content[0]):
		case len(first.Content) > 0:
			return nil, fmt.Errorf(`line %d: a second YAML document begins; remove the "---" before it`, document.Content[0].Line)
		default:
			first = &document
		}
	}
}

// indentWithSpaces replaces the no-break spaces and tabs that people indent with, and that
// YAML forbids. A mix of tabs and spaces is an error, since the width of a tab is unknown.
func indentWithSpaces(path, text string) (string, error) {
	text = strings.NewReplacer(":\u00a0", ": ", "-\u00a0", "- ").Replace(text)
	lines := strings.Split(text, "\n")
	toSpaces := strings.NewReplacer("\t", "  ", "\u00a0", " ")
	firstTabbed, anySpaced := 0, false
	for i, line := range lines {
		rest := strings.TrimLeft(line, " \t\u00a0")
		indent := line[:len(line)-len(rest)]
		switch {
		case rest == "" || rest[0] == '#':
		case strings.Contains(indent, "\t") && firstTabbed == 0:
			firstTabbed = i + 1
		case !strings.Contains(indent, "\t") && indent != "":
			anySpaced = true
		}
		lines[i] = toSpaces.Replace(indent) + rest
	}
	if firstTabbed > 0 && anySpaced {
		if _, err := parseYAML(text); err == nil {
			return text, nil // The tabs are inside a value.
		}
		return "", errorAt(path, firstTabbed, "this line is indented with a tab and others with spaces; use spaces throughout")
	}
	return strings.Join(lines, "\n"), nil
}

// explainSyntax turns the parser's error into one with the right line and advice.
func explainSyntax(path, text string, err error) error {
	cause := strings.TrimPrefix(err.Error(), "yaml: ")
	line := 1
	if place, rest, found := strings.Cut(cause, ": "); found && strings.HasPrefix(place, "line ") {
		line, _ = strconv.Atoi(strings.TrimPrefix(place, "line "))
		cause = rest
	}
	advice := "check the indentation, brackets and quotes there"
	bad := firstBadLine(text, line, err)
	switch {
	case strings.Contains(cause, "second YAML document"):
		return errorAt(path, line, "%s", cause)
	case strings.Contains(text, "```"):
		advice = "remove the ``` lines that were pasted with the example"
	case strings.Contains(cause, "escape") || strings.Contains(cause, "hexdecimal"):
		advice = "put a value with backslashes in single quotes"
	case strings.Contains(cause, "cannot start any token") || strings.Contains(cause, "anchor") || strings.Contains(cause, "alphabetic"):
		advice = "put a value that begins with @, %, * or ` in quotes"
	case strings.Contains(cause, "expected ','") && regexp.MustCompile(`[:,[] *\$\{`).MatchString(strings.Split(text, "\n")[bad-1]):
		advice = `within brackets or braces, put a reference in quotes: "${env:NAME}"`
	case strings.Contains(cause, "mapping values"):
		advice = `check the indentation there, and put a value that holds ": " in quotes`
	}
	return errorAt(path, bad, "%s; %s", cause, advice)
}

// firstBadLine finds the line at which err first shows. The parser often names
// the line where the enclosing block began, far above the fault.
func firstBadLine(text string, named int, err error) int {
	lines := strings.SplitAfter(text, "\n")
	first := min(max(named, 1), len(lines))
	return first + sort.Search(len(lines)-first, func(more int) bool {
		_, partErr := parseYAML(strings.Join(lines[:first+more], ""))
		return partErr != nil && partErr.Error() == err.Error()
	})
}

// expandedSize is roughly the size of node as text without aliases. It stops
// counting past the limit. A node that contains an alias of itself counts as past the limit.
func expandedSize(node *yaml.Node, sizes map[*yaml.Node]int) int {
	if size, known := sizes[node]; known {
		return size
	}
	const past = maxFileSize + 1
	sizes[node] = past
	size := len(node.Value) + 1
	if node.Alias != nil {
		size = expandedSize(node.Alias, sizes)
	}
	for _, child := range node.Content {
		size = min(size+expandedSize(child, sizes), past)
	}
	sizes[node] = size
	return size
}
