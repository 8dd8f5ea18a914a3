package clients

import (
	"cmp"
	"encoding/json"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"perch/internal/plain"

	"github.com/tailscale/hujson"
)

// setJSON returns text with value, which is JSON on one line, at path. All else stays byte for byte.
func setJSON(name, text string, path []string, value string) (string, error) {
	d, err := parseJSON(name, text)
	if err != nil {
		return "", err
	}
	at := d.root
	for i, key := range path {
		switch {
		case i > 0 && isNull(at):
			return setJSON(name, text[:at.StartOffset]+"{}"+text[at.EndOffset:], path, value)
		case !isObject(at):
			return "", fmt.Errorf("%s, line %d: an object in { } is expected there; mend that first", name, d.line(at))
		}
		var inner hujson.Value
		for each, value := range members(at) {
			if each == key {
				inner = value
			}
		}
		if inner.Value == nil {
			return setJSON(name, appendMember(text, at, key), path, value)
		}
		at = inner
	}
	var was, now any
	standard := at.Clone()
	standard.Standardize()
	if json.Unmarshal(standard.Pack(), &was) == nil && json.Unmarshal([]byte(value), &now) == nil && reflect.DeepEqual(was, now) {
		return text, nil
	}
	return text[:at.StartOffset] + value + text[at.EndOffset:], nil
}

// appendMember adds a key with the value null to an object, indented like the rest of the text.
func appendMember(text string, at hujson.Value, key string) string {
	object := at.Value.(*hujson.Object)
	brace := at.EndOffset - 1
	end := len(strings.TrimRight(text[:brace], " \t\n")) // This is after the last member's comments.
	added, closing := plain.JSON(key)+": null", text[end:brace]
	if outer := indentAt(text, at.StartOffset); strings.Contains(text[at.StartOffset:brace], "\n") || len(object.Members) == 0 {
		indent := outer + cmp.Or(firstIndent(text), "  ")
		if len(object.Members) > 0 {
			indent = cmp.Or(indentAt(text, object.Members[0].Name.StartOffset), indent)
		}
		added, closing = "\n"+indent+added, "\n"+outer
	} else {
		added = " " + added
	}
	if len(object.Members) == 0 {
		return text[:end] + added + closing + text[brace:]
	}
	last := object.Members[len(object.Members)-1].Value
	if last.AfterExtra != nil { // It has a trailing comma.
		return text[:end] + added + "," + closing + text[brace:]
	}
	return text[:last.EndOffset] + "," + text[last.EndOffset:end] + added + closing + text[brace:]
}

func indentAt(text string, offset int) string {
	line := text[strings.LastIndexByte(text[:offset], '\n')+1 : offset]
	return line[:len(line)-len(strings.TrimLeft(line, " \t"))]
}

func firstIndent(text string) string {
	for line := range strings.Lines(text) {
		if rest := strings.TrimLeft(line, " \t"); strings.HasPrefix(rest, `"`) && rest != line {
			return line[:len(line)-len(rest)]
		}
	}
	return ""
}

// setTOML is [setJSON] for TOML, whose tables it finds by their headers. It checks that nothing else has changed.
func setTOML(name, text string, path []string, value string) (string, error) {
	tables, key := path[:len(path)-1], path[len(path)-1]
	want, err := decodeTOML(name, text)
	if err != nil {
		return "", err
	}
	assignment := key + " = " + value
	assigned, err := decodeTOML(name, assignment)
	if err != nil {
		return "", err
	}
	table := want
	for _, key := range tables {
		inner, ok := table[key].(map[string]any)
		if _, has := table[key]; !has {
			inner = map[string]any{}
		} else if !ok {
			return "", fmt.Errorf("%s: %q must be a table; mend that first", name, key)
		}
		table[key], table = inner, inner
	}
	if reflect.DeepEqual(table[key], assigned[key]) {
		return text, nil
	}
	table[key] = assigned[key]

	edited := assignTOML(text, strings.Join(tables, "."), key, assignment)
	if got, err := decodeTOML(name, edited); err != nil || !reflect.DeepEqual(got, want) {
		return "", fmt.Errorf("%s is laid out in a way that perch cannot edit; under [%s], set %s by hand", name, strings.Join(tables, "."), assignment)
	}
	return edited, nil
}

// assignTOML replaces a key's line in a table, or else adds the line after the table's last one.
func assignTOML(text, table, key, assignment string) string {
	lines := slices.Collect(strings.Lines(strings.TrimRight(text, "\n") + "\n"))
	squeeze := strings.NewReplacer(" ", "", "\t", "", `"`, "", "'", "").Replace
	header := slices.IndexFunc(lines, func(line string) bool { return strings.HasPrefix(squeeze(line), "["+table+"]") })
	if header < 0 {
		return strings.TrimLeft(strings.Join(lines, "")+"\n", "\n") + "[" + table + "]\n" + assignment + "\n"
	}
	last := header
	for i := header + 1; i < len(lines) && !strings.HasPrefix(squeeze(lines[i]), "["); i++ {
		if strings.HasPrefix(squeeze(lines[i]), key+"=") {
			lines[i] = assignment + regexp.MustCompile(`\s+#[^"']*\n|\n`).FindString(lines[i])
			return strings.Join(lines, "")
		}
		if line := squeeze(lines[i]); line != "\n" && line[0] != '#' {
			last = i
		}
	}
	return strings.Join(slices.Insert(lines, last+1, assignment+"\n"), "")
}
