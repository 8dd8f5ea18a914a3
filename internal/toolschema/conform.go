package toolschema

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"
)

// maxSteps bounds the work on one call, since nested choices grow exponentially.
const maxSteps = 200_000

// Conform converts arguments to the types of their schema, where that is unambiguous.
// It returns the same bytes if nothing changes. Its error tells a model which argument is missing,
// of the wrong type or not in its enum, and comes with the arguments as far as they were converted.
// Every other constraint is left to the tool's server.
func Conform(schema, arguments json.RawMessage) (json.RawMessage, error) {
	given := string(bytes.TrimSpace(arguments))
	if given == "" || given == "null" {
		given = "{}"
	}
	if !json.Valid([]byte(given)) {
		return arguments, errors.New("the arguments are not valid JSON")
	}
	if !json.Valid(schema) {
		return arguments, nil
	}
	c := conformer{root: gjson.ParseBytes(schema)}
	result := c.fit(c.root, given, place{})
	if result.change != unchanged {
		// One part of a schema may have converted what another part had already judged.
		result.faults = c.fit(c.root, result.json, place{}).faults
	}
	if c.steps > maxSteps {
		return arguments, nil
	}
	if result.json != given {
		arguments = json.RawMessage(result.json)
	}
	if len(result.faults) > 0 {
		return arguments, result.faults[0]
	}
	return arguments, nil
}

// change is how far a conversion goes. Of several readings, the nearest wins.
type change int

const (
	unchanged change = iota
	respelled        // 5.0 became 5, which the schema admits alike.
	converted
	wrapped // A lone value became an array.
)

// fitted is a value after conversion, with what is still wrong.
type fitted struct {
	json   string
	change change
	faults []fault
}

// add takes over the change and the faults of a part, and returns the part's JSON.
func (f *fitted) add(part fitted) string {
	f.change, f.faults = max(f.change, part.change), append(f.faults, part.faults...)
	return part.json
}

// place is where a value stands in the arguments.
type place struct {
	path  string
	depth int  // It counts the schemas followed for this one value, to end circular references.
	lone  bool // The value has just been wrapped, and is not wrapped again.
}

type conformer struct {
	root  gjson.Result
	steps int
}

func (c *conformer) fit(schema gjson.Result, value string, at place) fitted {
	result := fitted{json: value}
	at.depth++
	if c.steps++; c.steps > maxSteps || at.depth > maxDepth || !schema.IsObject() {
		return result
	}
	s := parse(schema)
	if value == "null" && s.get("nullable").Bool() {
		return result
	}
	if ref := s.get("$ref").Str; ref == "#" {
		result.json = result.add(c.fit(c.root, value, at))
	} else if ref != "" {
		result.json = result.add(c.fit(resolve(c.root, ref), value, at))
	}
	result.json = result.add(c.fitTypes(s, result.json, at))
	result.json = result.add(fitEnum(s, result.json, at))
	for _, branch := range s.get("allOf").Array() {
		result.json = result.add(c.fit(branch, result.json, at))
	}
	for _, combinator := range []string{"anyOf", "oneOf"} {
		var readings []fitted
		for _, branch := range s.get(combinator).Array() {
			readings = append(readings, c.fit(branch, result.json, at))
		}
		result.json = result.add(choose(readings, result.json, at))
	}
	return result
}

// fitTypes reads a value as each of the schema's types.
func (c *conformer) fitTypes(s object, value string, at place) fitted {
	var readings []fitted
	for _, name := range names(s.get("type")) {
		kind := typeNames[strings.ToLower(name)]
		if kind == "" {
			return fitted{json: value}
		}
		reading, ok := convert(value, kind)
		if !ok || reading.change == wrapped && at.lone {
			reading = fitted{json: value, faults: []fault{{wrongType, at.path, []string{withArticle(kind)}, value}}}
		} else {
			reading.json = reading.add(c.fitParts(s, reading, at))
		}
		readings = append(readings, reading)
	}
	if len(readings) == 0 {
		return c.fitParts(s, fitted{json: value}, at)
	}
	return choose(readings, value, at)
}

func (c *conformer) fitParts(s object, whole fitted, at place) fitted {
	switch value := gjson.Parse(whole.json); {
	case value.IsObject():
		return c.fitMembers(s, value, at)
	case value.IsArray():
		return c.fitItems(s, value, at, whole.change == wrapped)
	}
	return fitted{json: whole.json}
}

func (c *conformer) fitMembers(s object, value gjson.Result, at place) fitted {
	result := fitted{json: value.Raw}
	properties, required := parse(s.get("properties")), names(s.get("required"))
	pathTo := func(name string) string { return strings.TrimPrefix(at.path+"."+name, ".") }
	var members object
	for _, member := range parse(value) {
		schema := properties.get(member.name)
		if !schema.Exists() && !s.has("patternProperties") {
			schema = s.get("additionalProperties")
		}
		part := c.fit(schema, member.json, place{path: pathTo(member.name)})
		if member.json == "null" && len(part.faults) > 0 && !slices.Contains(required, member.name) {
			result.add(fitted{change: converted})
			continue
		}
		members = append(members, field{member.name, result.add(part)})
	}
	for _, name := range required {
		// A model is not shown a required name that the properties lack.
		if !members.has(name) && (properties.has(name) || !s.has("properties")) {
			result.faults = append(result.faults, fault{kind: missing, path: pathTo(name)})
		}
	}
	if result.change != unchanged {
		result.json = members.String()
	}
	return result
}

func (c *conformer) fitItems(s object, value gjson.Result, at place, lone bool) fitted {
	result := fitted{json: value.Raw}
	first, rest := s.get("prefixItems").Array(), s.get("items")
	if rest.IsArray() {
		first, rest = rest.Array(), s.get("additionalItems")
	}
	var items []string
	for i, item := range value.Array() {
		schema := rest
		if i < len(first) {
			schema = first[i]
		}
		items = append(items, result.add(c.fit(schema, item.Raw, place{path: at.path + "[" + strconv.Itoa(i) + "]", lone: lone})))
	}
	switch {
	case lone && len(result.faults) > 0:
		given := value.Get("0").Raw
		result.faults = []fault{{wrongType, at.path, []string{"an array"}, given}}
	case result.change != unchanged:
		result.json = "[" + strings.Join(items, ",") + "]"
	}
	return result
}

// choose takes the nearest reading that has no fault. If there is none, it takes the one that the model most likely meant.
func choose(readings []fitted, value string, at place) fitted {
	if len(readings) == 0 {
		return fitted{json: value}
	}
	distance := func(f fitted) (sum int) {
		for _, fault := range f.faults {
			switch {
			case fault.path == at.path && fault.kind != missing:
				sum += 1 << 20
			case fault.kind == notInEnum: // It is often the tag of another branch.
				sum += 1 << 10
			default:
				sum++
			}
		}
		return sum
	}
	slices.SortStableFunc(readings, func(a, b fitted) int {
		return cmp.Or(cmp.Compare(distance(a), distance(b)), cmp.Compare(a.change, b.change))
	})
	best := readings[0]
	if len(best.faults) == 0 {
		if best.change > respelled && slices.ContainsFunc(readings, func(f fitted) bool {
			return len(f.faults) == 0 && f.change == best.change && f.json != best.json
		}) {
			return fitted{json: value, faults: []fault{{kind: ambiguous, path: at.path}}}
		}
		return best
	}
	if distance(best) < 1<<20 {
		return best
	}
	merged := fault{kind: best.faults[0].kind, path: at.path, given: value}
	for _, reading := range readings {
		for _, wanted := range reading.faults[0].wanted {
			if !slices.Contains(merged.wanted, wanted) {
				merged.wanted = append(merged.wanted, wanted)
			}
		}
	}
	return fitted{json: value, faults: []fault{merged}}
}
