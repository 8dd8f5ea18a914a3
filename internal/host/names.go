package host

import (
	"crypto/sha256"
	"fmt"
	"strings"

	"perch/internal/suggest"
)

const (
	namePrefix = "mcp__"
	// maxNameLength, and the characters of [legal], are what every provider takes.
	maxNameLength = 64
)

// assignNames names each tool mcp__<server>__<tool>. A name that had to be
// changed, or that another tool has, ends in a hash of the original, so that it
// stays the same from run to run.
func assignNames(tools []Tool) {
	taken := map[string]bool{}
	for i, tool := range tools {
		name := safeName(namePrefix+tool.Server+"__"+tool.Tool, maxNameLength)
		if taken[name] {
			name = hashed(name, tool.Server+"\x00"+tool.Tool, maxNameLength)
		}
		tools[i].Name, taken[name] = name, true
	}
}

// safeName returns name if it is legal, and else a legal one that stands for it.
func safeName(name string, limit int) string {
	if safe := strings.Map(legal, name); safe != name || len(name) > limit {
		return hashed(safe, name, limit)
	}
	return name
}

func hashed(safe, original string, limit int) string {
	sum := sha256.Sum256([]byte(original))
	suffix := fmt.Sprintf("_%x", sum[:4])
	return safe[:min(len(safe), limit-len(suffix))] + suffix
}

func legal(r rune) rune {
	if r == '-' || '0' <= r && r <= '9' || 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' {
		return r
	}
	return '_'
}

func unknownTool(name string, names []string) error {
	return fmt.Errorf("there is no tool %q; the nearest is %s", name, suggest.Nearest(name, names))
}
