package config

import (
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"
)

// reach returns the value of the key at path, making what is missing on the way.
func reach(node *yaml.Node, path ...string) *yaml.Node {
	for _, key := range path {
		node = entry(node, key, FoldKey)
	}
	return node
}

// listAt is [reach] for a list, which then has as many items as were decoded.
func listAt(root *yaml.Node, path ...string) *yaml.Node {
	list := own(reach(root, path...), yaml.SequenceNode)
	list.Content = slices.DeleteFunc(list.Content, func(item *yaml.Node) bool { return isNull(item) && item.Value == "" })
	return list
}

// entry returns the value of a key in mapping, where keys compare after fold. A missing one is made.
func entry(mapping *yaml.Node, key string, fold func(string) string) *yaml.Node {
	if i := indexOf(own(mapping, yaml.MappingNode), key, fold); i >= 0 {
		return mapping.Content[i+1]
	}
	mapping.Content = append(mapping.Content, textNode(key), &yaml.Node{})
	return mapping.Content[len(mapping.Content)-1]
}

func remove(mapping *yaml.Node, key string, fold func(string) string) {
	if i := indexOf(own(mapping, yaml.MappingNode), key, fold); i >= 0 {
		mapping.Content = slices.Delete(mapping.Content, i, i+2)
	}
}

func indexOf(mapping *yaml.Node, key string, fold func(string) string) int {
	for i := 0; i < len(mapping.Content); i += 2 {
		if fold(mapping.Content[i].Value) == fold(key) {
			return i
		}
	}
	return -1
}

// own makes node a collection of a kind that can be changed alone: an alias becomes a copy.
func own(node *yaml.Node, kind yaml.Kind) *yaml.Node {
	if node.Alias != nil {
		assign(node, copyOf(node.Alias))
	}
	if node.Kind != kind || len(node.Content) == 0 {
		assign(node, &yaml.Node{Kind: kind})
	}
	return node
}

func copyOf(node *yaml.Node) *yaml.Node {
	copied := &yaml.Node{Kind: node.Kind, Style: node.Style, Tag: node.Tag, Value: node.Value, Alias: node.Alias}
	for _, child := range node.Content {
		copied.Content = append(copied.Content, copyOf(child))
	}
	return copied
}

// assign gives node another's value. It keeps its place, anchor and comments.
func assign(node, value *yaml.Node) {
	node.Kind = value.Kind
	node.Style = value.Style
	node.Tag = value.Tag
	node.Value = value.Value
	node.Alias = value.Alias
	node.Content = value.Content
}

// setOrRemove sets the key at path, or removes it for an empty value.
func setOrRemove(root *yaml.Node, value reflect.Value, path ...string) {
	if last := len(path) - 1; isEmpty(value) {
		remove(reach(root, path[:last]...), path[last], FoldKey)
	} else {
		assign(reach(root, path...), encode(value))
	}
}

// setFields edits mapping, which was decoded as the struct was, to decode as want. A key that has its default goes.
func setFields(mapping *yaml.Node, want, was, defaults any) {
	if mapping.Kind != yaml.MappingNode && mapping.Alias == nil {
		was = defaults
	}
	inherits := lookup(own(mapping, yaml.MappingNode), "<<") != nil
	for field, value := range reflect.ValueOf(want).Fields() {
		key, _, _ := strings.Cut(field.Tag.Get("yaml"), ",")
		earlier := reflect.ValueOf(was).FieldByIndex(field.Index)
		switch {
		case key == "" || same(value, earlier):
		case same(value, reflect.ValueOf(defaults).FieldByIndex(field.Index)) && !inherits && !isCommented(mapping, key):
			remove(mapping, key, FoldKey)
		case value.Kind() == reflect.Map && value.Len() > 0:
			setEntries(reach(mapping, key), value, earlier)
		default:
			assign(reach(mapping, key), encode(value))
		}
	}
}

// setEntries edits a mapping key by key, so that the comments in it stay.
func setEntries(mapping *yaml.Node, want, was reflect.Value) {
	for _, key := range was.MapKeys() {
		if !want.MapIndex(key).IsValid() {
			remove(mapping, key.String(), strings.TrimSpace)
		}
	}
	for _, key := range sortedKeys(want) {
		written := indexOf(own(mapping, yaml.MappingNode), key.String(), strings.TrimSpace) >= 0
		if earlier := was.MapIndex(key); !written || !earlier.IsValid() || !same(earlier, want.MapIndex(key)) {
			assign(entry(mapping, key.String(), strings.TrimSpace), encode(want.MapIndex(key)))
		}
	}
}

func isCommented(mapping *yaml.Node, key string) bool {
	i := indexOf(mapping, key, FoldKey)
	return i >= 0 && mapping.Content[i].LineComment+mapping.Content[i+1].LineComment != ""
}

func same(a, b reflect.Value) bool {
	return isEmpty(a) && isEmpty(b) || reflect.DeepEqual(a.Interface(), b.Interface())
}

func isEmpty(value reflect.Value) bool {
	return value.IsZero() || (value.Kind() == reflect.Slice || value.Kind() == reflect.Map) && value.Len() == 0
}

func sortedKeys(dictionary reflect.Value) []reflect.Value {
	return slices.SortedFunc(slices.Values(dictionary.MapKeys()), func(a, b reflect.Value) int { return strings.Compare(a.String(), b.String()) })
}

// encode is the reverse of [decoder.value], for all but structs and maps with entries.
func encode(value reflect.Value) *yaml.Node {
	switch {
	case value.Kind() == reflect.String:
		return textNode(value.String())
	case value.Kind() == reflect.Map:
		return &yaml.Node{Kind: yaml.MappingNode, Style: yaml.FlowStyle}
	case value.Kind() == reflect.Slice:
		list := &yaml.Node{Kind: yaml.SequenceNode, Style: yaml.FlowStyle}
		for _, item := range value.Seq2() {
			list.Content = append(list.Content, encode(item))
		}
		return list
	case value.Type() == reflect.TypeFor[time.Duration]():
		return &yaml.Node{Kind: yaml.ScalarNode, Value: FormatDuration(time.Duration(value.Int()))}
	default:
		return &yaml.Node{Kind: yaml.ScalarNode, Value: fmt.Sprint(value.Interface())}
	}
}

// textNode quotes as the manual does: in double quotes wherever there is doubt, but backslashes in single ones.
func textNode(text string) *yaml.Node {
	node := &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: text}
	switch {
	case strings.Contains(text, `\`) && strconv.CanBackquote(text):
		node.Style = yaml.SingleQuotedStyle
	case strings.ContainsAny(text, "\n\t${}[],@*#?\"'") || text == "<<":
		node.Style = yaml.DoubleQuotedStyle
	}
	return node
}
