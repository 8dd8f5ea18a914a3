package toolschema

import (
	"fmt"
	"strings"
)

type faultKind int

const (
	missing faultKind = iota
	wrongType
	notInEnum
	ambiguous
)

// fault is what is wrong with one argument.
type fault struct {
	kind   faultKind
	path   string
	wanted []string
	given  string
}

func (f fault) Error() string {
	const mostChoices = 12
	subject := "the arguments"
	if f.path != "" {
		subject = `the argument "` + brief(f.path) + `"`
	}
	switch {
	case f.kind == missing:
		return subject + " is required"
	case f.kind == ambiguous || len(f.wanted) == 0:
		return subject + " must have the exact type that the schema gives"
	}
	var choices []string
	for _, choice := range f.wanted[:min(len(f.wanted), mostChoices)] {
		choices = append(choices, brief(choice))
	}
	if more := len(f.wanted) - mostChoices; more > 0 {
		choices = append(choices, fmt.Sprintf("one of %d more", more))
	}
	wanted := choices[len(choices)-1]
	if len(choices) > 1 {
		wanted = strings.Join(choices[:len(choices)-1], ", ") + " or " + wanted
	}
	return subject + " must be " + wanted + ", not " + brief(f.given)
}

// brief keeps a value to a short part of one line.
func brief(text string) string {
	const longest = 60
	runes := []rune(strings.Join(strings.Fields(text), " "))
	if len(runes) > longest {
		return string(runes[:longest]) + "…"
	}
	return string(runes)
}

func withArticle(kind string) string {
	switch kind {
	case "null":
		return kind
	case "integer", "array", "object":
		return "an " + kind
	}
	return "a " + kind
}
