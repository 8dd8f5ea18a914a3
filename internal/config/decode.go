package config

import (
	"cmp"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"perch/internal/statefile"
	"perch/internal/suggest"
)

// A settings type may implement any of these on its pointer.
type (
	defaulted interface{ setDefaults() }
	validated interface{ validate() error }
	// isolated is a list item whose fault does not spoil the rest of the file.
	isolated interface {
		disable(position int, cause error)
	}
)

// decoder fills structs from YAML nodes. Unlike the library's, it takes keys in
// any letter case, warns of unknown ones, and says where and how to mend a value.
type decoder struct {
	path     string
	warnings []string
}

func decodeDocument(path string, document *yaml.Node, cfg *Config) error {
	if len(document.Content) == 0 {
		return nil
	}
	root := document.Content[0]
	if node := lookup(root, "version"); node != nil {
		if version, _ := strconv.Atoi(node.Value); version > formatVersion {
			return &statefile.NewerError{Path: path, Found: version, Known: formatVersion}
		}
	}
	d := decoder{path: path}
	err := d.value(root, reflect.ValueOf(cfg).Elem(), "the file")
	cfg.Warnings = d.warnings
	return err
}

func (d *decoder) value(node *yaml.Node, target reflect.Value, name string) error {
	node = cmp.Or(node.Alias, node)
	if isNull(node) && node.Value != "~" {
		return nil
	}
	switch target.Kind() {
	case reflect.Struct:
		return d.structure(node, target, name)
	case reflect.Map:
		return d.dictionary(node, target, name)
	case reflect.Slice:
		return d.list(node, target, name)
	default:
		return d.scalar(node, target, name)
	}
}

func (d *decoder) structure(node *yaml.Node, target reflect.Value, name string) error {
	if settings, ok := target.Addr().Interface().(defaulted); ok {
		settings.setDefaults()
	}
	if err := d.fields(node, target, name); err != nil {
		return err
	}
	if settings, ok := target.Addr().Interface().(validated); ok {
		if err := settings.validate(); err != nil {
			return &lineError{d.path, node.Line, err}
		}
	}
	return nil
}

func (d *decoder) fields(node *yaml.Node, target reflect.Value, name string) error {
	var keys []string
	fields := map[string]reflect.Value{}
	words := map[string]bool{}
	for field, value := range target.Fields() {
		key, option, _ := strings.Cut(field.Tag.Get("yaml"), ",")
		if option == "shorthand" && node.Kind == yaml.SequenceNode {
			return d.list(node, value, name)
		}
		if key != "" {
			keys = append(keys, key)
			fields[FoldKey(key)] = value
			words[FoldKey(key)] = option == "words"
		}
	}
	return d.pairs(node, name, FoldKey, func(key, value *yaml.Node) error {
		if field, known := fields[FoldKey(key.Value)]; known {
			if words[FoldKey(key.Value)] {
				value = joinWords(value)
			}
			return d.value(value, field, key.Value)
		}
		if FoldKey(key.Value) == "mcpservers" {
			warning := errorAt(d.path, key.Line, "%q is another assistant's key, and ignored; pass that JSON to `perch servers import`", key.Value)
			d.warnings = append(d.warnings, warning.Error())
		} else if value.Anchor == "" { // else it is there to be referred to
			warning := errorAt(d.path, key.Line, "the key %q is unknown, and ignored; the nearest known key is %q",
				key.Value, suggest.Nearest(key.Value, keys))
			d.warnings = append(d.warnings, warning.Error())
		}
		return nil
	})
}

func (d *decoder) dictionary(node *yaml.Node, target reflect.Value, name string) error {
	target.Set(reflect.MakeMap(target.Type()))
	return d.pairs(node, name, strings.TrimSpace, func(key, value *yaml.Node) error {
		item := reflect.New(target.Type().Elem()).Elem()
		err := d.value(value, item, key.Value)
		target.SetMapIndex(reflect.ValueOf(strings.TrimSpace(key.Value)), item)
		return err
	})
}

// pairs visits a mapping's entries, those merged with "<<" first. It goes on
// after a fault, so that a broken entry still gets its name, and returns the first.
func (d *decoder) pairs(node *yaml.Node, name string, fold func(string) string, visit func(key, value *yaml.Node) error) error {
	node = cmp.Or(node.Alias, node)
	if isNull(node) {
		return nil
	}
	if node.Kind != yaml.MappingNode {
		return errorAt(d.path, node.Line, `%s must hold "key: value" pairs, with a space after each colon`, name)
	}
	var first error
	if merged := lookup(node, "<<"); merged != nil {
		sources := []*yaml.Node{merged}
		if merged.Kind == yaml.SequenceNode {
			sources = merged.Content
		}
		for _, source := range slices.Backward(sources) {
			first = cmp.Or(first, d.pairs(source, name, fold, visit))
		}
	}
	lines := map[string]int{}
	for i := 0; i < len(node.Content); i += 2 {
		key, value := node.Content[i], node.Content[i+1]
		switch earlier, repeated := lines[fold(key.Value)]; {
		case repeated:
			first = cmp.Or(first, errorAt(d.path, key.Line, "%q is also set on line %d; join the two", key.Value, earlier))
		case key.Value != "<<":
			first = cmp.Or(first, visit(key, value))
		}
		lines[fold(key.Value)] = key.Line
	}
	return first
}

func (d *decoder) list(node *yaml.Node, target reflect.Value, name string) error {
	items := node.Content
	switch {
	case isNull(node):
	case node.Kind == yaml.ScalarNode && target.Type().Elem().Kind() == reflect.String && !strings.ContainsAny(node.Value, " ,"):
		items = []*yaml.Node{node}
	case node.Kind != yaml.SequenceNode:
		return errorAt(d.path, node.Line, `%s must be a list: [one, two], or lines that begin with "- "`, name)
	}
	target.SetZero()
	for i, node := range items {
		if isNull(node) && node.Value == "" {
			continue
		}
		item := reflect.New(target.Type().Elem())
		if err := d.value(node, item.Elem(), "an item of "+name); err != nil {
			entry, ok := item.Interface().(isolated)
			if !ok {
				return err
			}
			entry.disable(i+1, err)
			d.warnings = append(d.warnings, err.Error()+" (this entry is disabled)")
		}
		target.Set(reflect.Append(target, item.Elem()))
	}
	return nil
}

// scalar takes a value's text as typed, so that 1.10 or 007 stay what they look
// like. Its errors never repeat the value, which may be a secret.
func (d *decoder) scalar(node *yaml.Node, target reflect.Value, name string) error {
	if node.Kind != yaml.ScalarNode {
		return errorAt(d.path, node.Line, "%s must be a single value; put it in quotes if it holds brackets or a colon", name)
	}
	text := strings.ToLower(strings.TrimSpace(node.Value))
	switch {
	case target.Kind() == reflect.String:
		if strings.HasPrefix(text, "“") || strings.HasPrefix(text, "‘") {
			return errorAt(d.path, node.Line, "%s is in curly quotes; use straight ones", name)
		}
		target.SetString(node.Value)
	case isNull(node):
	case target.Kind() == reflect.Bool:
		truth, known := ParseTruth(text)
		if !known {
			return errorAt(d.path, node.Line, "%s must be true or false", name)
		}
		target.SetBool(truth)
	case target.Type() == reflect.TypeFor[time.Duration]():
		duration, err := ParseDuration(text)
		if err != nil || duration < 0 {
			return errorAt(d.path, node.Line, "%s must be a duration, such as 90s, 5m or 1h", name)
		}
		target.SetInt(int64(duration))
	default:
		number, err := strconv.Atoi(strings.TrimSuffix(text, ".0"))
		if err != nil {
			return errorAt(d.path, node.Line, "%s must be a whole number, in digits alone", name)
		}
		target.SetInt(int64(number))
	}
	return nil
}

// joinWords reads [a, b] as "a b".
func joinWords(node *yaml.Node) *yaml.Node {
	var words []string
	if node.Kind != yaml.SequenceNode || node.Decode(&words) != nil {
		return node
	}
	return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: strings.Join(words, " "), Line: node.Line}
}

// lookup returns the value of a key in a mapping, or nil.
func lookup(mapping *yaml.Node, key string) *yaml.Node {
	for i := 0; mapping.Kind == yaml.MappingNode && i < len(mapping.Content); i += 2 {
		if FoldKey(mapping.Content[i].Value) == FoldKey(key) {
			return mapping.Content[i+1]
		}
	}
	return nil
}
