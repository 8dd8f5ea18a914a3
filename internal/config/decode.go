package config

import (
	"cmp"
	"reflect"
	"strconv"

	"go.yaml.in/yaml/v3"

	"perch/internal/statefile"
)

// decode reads the text of a config.yaml.
func decode(path, text string) (*Config, error) {
	document, err := parseDocument(path, text)
	if err != nil {
		return nil, err
	}
	cfg := Default()
	if len(document.Content) == 0 {
		return cfg, nil
	}
	root := document.Content[0]
	// The version comes first, since the rest of a newer file may have any shape.
	if node := lookup(root, "version"); node != nil {
		if version, _ := strconv.Atoi(node.Value); version > formatVersion {
			return nil, &statefile.NewerError{Path: path, Found: version, Known: formatVersion}
		}
	}
	if cfg.Warnings, err = decodeNode(path, root, cfg); err != nil {
		return nil, err
	}
	cfg.MCP.disableDuplicates()
	cfg.checkBrainsAndLoops(path)
	return cfg, nil
}

// decodeNode has the YAML library fill target, a pointer, from the normalized node.
func decodeNode(path string, node *yaml.Node, target any) (warnings []string, err error) {
	n := normalizer{path: path}
	if node, err = n.value(node, reflect.TypeOf(target), "the file"); err != nil {
		return nil, err
	}
	return n.warnings, node.Decode(target)
}

// Each section below checks itself as it is decoded. Its local type has the same
// fields and no methods, so that the library does not call UnmarshalYAML again.

// UnmarshalYAML implements [yaml.Unmarshaler].
func (l *LLM) UnmarshalYAML(node *yaml.Node) error {
	type fields LLM
	return cmp.Or(node.Decode((*fields)(l)), l.validate())
}

// UnmarshalYAML implements [yaml.Unmarshaler].
func (b *Backend) UnmarshalYAML(node *yaml.Node) error {
	type fields Backend
	return cmp.Or(node.Decode((*fields)(b)), b.validate())
}

// UnmarshalYAML implements [yaml.Unmarshaler].
func (s *Search) UnmarshalYAML(node *yaml.Node) error {
	type fields Search
	return cmp.Or(node.Decode((*fields)(s)), s.validate())
}

// UnmarshalYAML implements [yaml.Unmarshaler].
func (l *Local) UnmarshalYAML(node *yaml.Node) error {
	type fields Local
	return cmp.Or(node.Decode((*fields)(l)), l.validate())
}

// UnmarshalYAML implements [yaml.Unmarshaler].
func (d *Dashboard) UnmarshalYAML(node *yaml.Node) error {
	type fields Dashboard
	*d = Default().Dashboard
	return cmp.Or(node.Decode((*fields)(d)), d.validate())
}

// UnmarshalYAML implements [yaml.Unmarshaler]. The fault of a disabled entry is already its Problem.
func (s *Server) UnmarshalYAML(node *yaml.Node) error {
	type fields Server
	*s = NewServer("")
	if err := cmp.Or(node.Decode((*fields)(s)), s.validate()); s.Problem == "" {
		return err
	}
	return nil
}

// UnmarshalYAML implements [yaml.Unmarshaler]. The fault of a disabled entry is already its Problem.
func (l *Loop) UnmarshalYAML(node *yaml.Node) error {
	type fields Loop
	*l = NewLoop()
	if err := cmp.Or(node.Decode((*fields)(l)), l.validate()); l.Problem == "" {
		return err
	}
	return nil
}
