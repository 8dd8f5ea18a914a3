package config

import (
	"bytes"
	_ "embed"
	"errors"
	"io/fs"
	"os"
	"strconv"

	"go.yaml.in/yaml/v3"

	"perch/internal/home"
	"perch/internal/stored"
)

//go:embed template.yaml
var template []byte

// WriteTemplate gives a home without a config.yaml a commented one, and reports whether it did.
func WriteTemplate(h home.Home) (written bool, err error) {
	if _, err := os.Lstat(h.Config()); !errors.Is(err, fs.ErrNotExist) {
		return false, err
	}
	return true, stored.WriteFile(h.Config(), template)
}

// RouteChat adds a route's OpenAI-compatible backend to config.yaml, and routes
// chat to its model. Comments are kept, and a file that fails to load is not touched.
func RouteChat(h home.Home, route Route) error {
	if _, err := WriteTemplate(h); err != nil {
		return err
	}
	if _, err := Load(h); err != nil {
		return err
	}
	document, err := parseFile(h.Config())
	if err != nil {
		return err
	}
	if len(document.Content) == 0 {
		document.HeadComment, _ = readText(h.Config()) // nothing but comments
		document.Content = []*yaml.Node{{Kind: yaml.MappingNode}}
	}
	root := document.Content[0]
	reach(root, "llm", "routing", "chat").SetString(route.String())
	reach(root, "llm", "backends", route.Name, "http").SetString(route.Backend.HTTP)
	*reach(root, "llm", "backends", route.Name, "context") = yaml.Node{Kind: yaml.ScalarNode, Value: strconv.Itoa(route.Backend.Context)}

	var out bytes.Buffer
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	if err := errors.Join(encoder.Encode(document), encoder.Close()); err != nil {
		return err
	}
	return stored.WriteFile(h.Config(), out.Bytes())
}

// reach returns the value of the key at path, making what is missing on the way.
func reach(node *yaml.Node, path ...string) *yaml.Node {
	for _, key := range path {
		if node.Alias != nil {
			*node = *node.Alias
			node.Anchor = ""
		}
		if node.Kind != yaml.MappingNode {
			node.Kind, node.Tag, node.Value, node.Content = yaml.MappingNode, "", "", nil
		}
		child := lookup(node, key)
		if child == nil {
			child = &yaml.Node{}
			node.Content = append(node.Content, &yaml.Node{Kind: yaml.ScalarNode, Value: key}, child)
		}
		node = child
	}
	return node
}
