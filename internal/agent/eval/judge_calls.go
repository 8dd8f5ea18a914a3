package eval

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/tidwall/gjson"

	"perch/internal/llm"
	"perch/internal/plain"
)

// Judge says what is wrong with a reply's calls, or returns "" if they are exactly those wanted, in any order.
func (c *CallCase) Judge(calls []llm.Call) (why string) {
	if len(calls) != len(c.Want) {
		return fmt.Sprintf("it made %s, and should make %s", countCalls(len(calls)), countCalls(len(c.Want)))
	}
	// One call may fit several of those wanted, so an earlier pairing may have to give way.
	owner := slices.Repeat([]int{-1}, len(calls))
	var pair func(want int, tried []bool) bool
	pair = func(want int, tried []bool) bool {
		for i, call := range calls {
			if tried[i] || c.Want[want].fault(call) != "" {
				continue
			}
			if tried[i] = true; owner[i] < 0 || pair(owner[i], tried) {
				owner[i] = want
				return true
			}
		}
		return false
	}
	unpaired := -1
	for want := range c.Want {
		if !pair(want, make([]bool, len(calls))) && unpaired < 0 {
			unpaired = want
		}
	}
	if unpaired < 0 {
		return ""
	}
	nearest := slices.Index(owner, -1)
	for i, call := range slices.Backward(calls) {
		if owner[i] < 0 && call.Name == c.Want[unpaired].Name {
			nearest = i
		}
	}
	return c.Want[unpaired].fault(calls[nearest])
}

func countCalls(n int) string {
	switch n {
	case 0:
		return "no call"
	case 1:
		return "1 call"
	}
	return fmt.Sprint(n, " calls")
}

// fault says why a call is not this one, or returns "".
func (w WantedCall) fault(call llm.Call) string {
	arguments := cmp.Or(strings.TrimSpace(call.Arguments), "{}")
	switch {
	case call.Name != w.Name:
		return fmt.Sprintf("it called %s, and not %s", plain.Excerpt(call.Name, 80), w.Name)
	case !llm.IsObject(arguments):
		return fmt.Sprintf("the arguments of %s are no JSON object", w.Name)
	}
	if why := fieldFault(gjson.ParseBytes(w.Arguments), gjson.Parse(arguments), false); why != "" {
		return fmt.Sprintf("in %s, %s", w.Name, why)
	}
	return ""
}

// fieldFault compares an object with one whose fields list their accepted values. Within an argument, a field may also be the value itself.
func fieldFault(want, got gjson.Result, nested bool) string {
	wanted, given := want.Map(), got.Map()
	for name := range got.ForEach {
		if _, known := wanted[name.Str]; !known {
			return fmt.Sprintf("%q is one argument too many", plain.Excerpt(name.Str, 80))
		}
	}
	for name, label := range want.ForEach {
		var accepted []gjson.Result
		if label.IsArray() {
			accepted = label.Array()
		}
		if nested {
			accepted = append(accepted, label)
		}
		switch value, isGiven := given[name.Str]; {
		case !isGiven && !slices.ContainsFunc(accepted, func(a gjson.Result) bool { return a.Raw == `""` }):
			return fmt.Sprintf("%q is missing", name.Str)
		case isGiven && !slices.ContainsFunc(accepted, func(a gjson.Result) bool { return sameValue(a, value) }):
			return fmt.Sprintf("%q is %s, and not one of %s", name.Str, plain.Excerpt(value.Raw, 80), plain.Excerpt(label.Raw, 120))
		}
	}
	return ""
}

func sameValue(want, got gjson.Result) bool {
	switch {
	case want.IsObject():
		return got.IsObject() && fieldFault(want, got, true) == ""
	case want.IsArray():
		return got.IsArray() && slices.EqualFunc(want.Array(), got.Array(), sameValue)
	case want.Type != got.Type:
		return false
	case want.Type == gjson.Number:
		return want.Num == got.Num && want.Int() == got.Int() // a float loses the last digits of a long id
	}
	return folded(want.Str) == folded(got.Str)
}

// folded is a string without its case, its spaces and its punctuation.
func folded(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsSpace(r) || strings.ContainsRune(",./-_*^", r) {
			return -1
		}
		return unicode.ToLower(r)
	}, text)
}
