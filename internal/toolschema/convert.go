package toolschema

import (
	"encoding/json"
	"math/big"
	"slices"
	"strconv"
	"strings"

	"perch/internal/plain"

	"github.com/tidwall/gjson"
)

// convert reads a value as one type, without a look at its parts.
func convert(value, kind string) (fitted, bool) {
	if same, ok := asIs(value, kind); ok {
		return same, true
	}
	given := gjson.Parse(value)
	text := strings.TrimSpace(given.Str)
	if kind == "boolean" {
		text = strings.ToLower(text)
	}
	if json.Valid([]byte(text)) {
		if inner, ok := asIs(text, kind); ok {
			return fitted{json: inner.json, change: converted}, true
		}
	}
	switch {
	case kind == "string" && (given.Type == gjson.Number || given.IsBool()):
		return fitted{json: plain.JSON(value), change: converted}, true
	case kind == "array" && given.Type != gjson.Null:
		// An empty string may mean no items, and one in brackets is a list that was badly written.
		unclear := given.Type == gjson.String && (text == "" || text[0] == '[')
		return fitted{json: "[" + value + "]", change: wrapped}, !unclear
	}
	return fitted{}, false
}

// asIs reports whether a value is of a type already. It writes an integer without fraction or exponent.
func asIs(value, kind string) (fitted, bool) {
	given, same := gjson.Parse(value), fitted{json: value}
	switch kind {
	case "string":
		return same, given.Type == gjson.String
	case "boolean":
		return same, given.IsBool()
	case "null":
		return same, given.Type == gjson.Null
	case "array":
		return same, given.IsArray()
	case "object":
		return same, given.IsObject()
	}
	if given.Type != gjson.Number || kind == "number" || !strings.ContainsAny(value, ".eE") {
		return same, given.Type == gjson.Number
	}
	if number := exact(value); number != nil {
		return fitted{json: number.Num().String(), change: respelled}, number.IsInt()
	}
	return same, true
}

// exact returns a number's value, or nil if it is too large to be worth the arithmetic.
func exact(number string) *big.Rat {
	const largest = 100
	digits, exponent, has := strings.Cut(strings.ToLower(number), "e")
	if power, err := strconv.Atoi(exponent); len(digits) > largest || has && (err != nil || power > largest || power < -largest) {
		return nil
	}
	value, _ := new(big.Rat).SetString(number)
	return value
}

// fitEnum finds a value among those that a schema lists, or the only one that differs from it in case or type alone.
func fitEnum(s object, value string, at place) fitted {
	members := s.get("enum").Array()
	if s.has("const") {
		members = []gjson.Result{s.get("const")}
	}
	given := gjson.Parse(value)
	if len(members) == 0 || slices.ContainsFunc(members, func(m gjson.Result) bool { return mayEqual(m, given) }) {
		return fitted{json: value}
	}
	var all, near []string
	for _, member := range members {
		all = append(all, member.Raw)
		if member.Type != gjson.Null && given.Type != gjson.Null && strings.EqualFold(member.String(), strings.TrimSpace(given.String())) {
			near = append(near, member.Raw)
		}
	}
	if len(near) == 1 {
		return fitted{json: near[0], change: converted}
	}
	return fitted{json: value, faults: []fault{{notInEnum, at.path, all, value}}}
}

// mayEqual compares two scalars. Arrays and objects are left for the server to compare.
func mayEqual(a, b gjson.Result) bool {
	return a.Type == b.Type && a.Str == b.Str && a.Num == b.Num
}
