// Package eval scores brains on cases whose right answers are known.
//
// A [Set] is a list of [Case] values, from a file ([Load]), from perch itself ([BuiltIn])
// or from the person's chats ([FromHistory]). A call case is one request, whose calls are
// compared and never run. A table case is a turn of the agent in a fresh Python [Session].
// A [Runner] puts a set to each brain, and saves each [Result] in the [Store] as it comes,
// so that a run which was stopped goes on. A [Report] is one brain's results.
package eval

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"perch/internal/llm"
)

// Set is cases, and where they came from.
type Set struct {
	// Name is for the person, such as a file's name.
	Name  string `json:"name"`
	Cases []Case `json:"cases"`
}

// ID is a case's id as JSON: a string or a number. A report gives it back as the file had it.
type ID string

func textID(text string) ID {
	quoted, _ := json.Marshal(text) // a string
	return ID(quoted)
}

func (id ID) String() string { return gjson.Parse(string(id)).String() }

// MarshalJSON implements [json.Marshaler].
func (id ID) MarshalJSON() ([]byte, error) { return []byte(id), nil }

// UnmarshalJSON implements [json.Unmarshaler].
func (id *ID) UnmarshalJSON(data []byte) error {
	*id = ID(data)
	return nil
}

// Case is a task with its right answer. It has either Call or Table.
type Case struct {
	ID    ID         `json:"id"`
	Kind  string     `json:"kind"`
	Call  *CallCase  `json:"call,omitempty"`
	Table *TableCase `json:"table,omitempty"`
}

// CallCase is a request, and the calls that its reply must make.
type CallCase struct {
	System   string        `json:"system,omitempty"`
	Messages []llm.Message `json:"messages"`
	Tools    []llm.Tool    `json:"tools"`
	Want     []WantedCall  `json:"want"`
}

// WantedCall is a call in which each argument is a list of the values that are accepted.
// An argument may be left out if "" is among them.
type WantedCall struct {
	Name      string          `json:"name"`
	Arguments json.RawMessage `json:"arguments"`
}

// TableCase is questions on a table, which are asked in one chat.
type TableCase struct {
	// Name is the file's name in the session's folder. Path is its original, or empty if that is built in.
	Name      string     `json:"name"`
	Path      string     `json:"path,omitempty"`
	Questions []Question `json:"questions"`
}

// Introduction is how the first question begins.
func (t *TableCase) Introduction() string {
	return "The table is " + t.Name + ", in the working folder. "
}

// Question is a message, and the values that its reply must hold.
type Question struct {
	Text    string   `json:"text"`
	Answers []string `json:"answers"`
}

// HasTables reports whether the set needs Python.
func (s Set) HasTables() bool {
	return slices.ContainsFunc(s.Cases, func(c Case) bool { return c.Table != nil })
}

// WithoutTables returns the call cases alone.
func (s Set) WithoutTables() Set {
	s.Cases = slices.DeleteFunc(slices.Clone(s.Cases), func(c Case) bool { return c.Table != nil })
	return s
}

// Limit keeps the first cases of each kind, as evenly as n allows, in their order. Zero keeps all.
func (s Set) Limit(n int) Set {
	if n <= 0 || n >= len(s.Cases) {
		return s
	}
	places, rank, seen := make([]int, len(s.Cases)), make([]int, len(s.Cases)), map[string]int{}
	for i, c := range s.Cases {
		places[i], rank[i] = i, seen[c.Kind]
		seen[c.Kind]++
	}
	slices.SortStableFunc(places, func(a, b int) int { return rank[a] - rank[b] })
	kept := Set{Name: s.Name}
	for _, i := range slices.Sorted(slices.Values(places[:n])) {
		kept.Cases = append(kept.Cases, s.Cases[i])
	}
	return kept
}

// wanted is the right answer, for the person to read.
func (c Case) wanted() string {
	var lines []string
	if c.Table != nil {
		for _, question := range c.Table.Questions {
			lines = append(lines, strings.Join(question.Answers, ", "))
		}
		return strings.Join(lines, "\nand then ")
	}
	for _, call := range c.Call.Want {
		lines = append(lines, fmt.Sprint(call.Name, " ", gjson.GetBytes(call.Arguments, "@ugly").Raw))
	}
	if len(lines) == 0 {
		return "no call"
	}
	return strings.Join(lines, "\n")
}
