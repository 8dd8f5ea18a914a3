package host

import (
	"crypto/sha256"
	"fmt"
	"strings"

	"perch/internal/llm"
)

const (
	namePrefix = "mcp__"
	separator  = "__"
	// maxNameLength, and the characters of [llm.LegalRune], are what every provider takes.
	maxNameLength = 64
	// MCP itself takes longer names, and dots.
	maxMCPNameLength = 128
)

// modelName is mcp__<server>__<tool>, made legal.
func modelName(server, tool string) string { return SafeName(namePrefix + server + separator + tool) }

// GatewayName is <server>__<name>, for a tool or a prompt, made legal in MCP.
func GatewayName(server, name string) string {
	return madeLegal(server+separator+name, maxMCPNameLength, func(r rune) rune {
		if r == '.' {
			return r
		}
		return llm.LegalRune(r)
	})
}

// SafeName returns name if any provider and file system takes it, and otherwise a legal name that stands for it.
func SafeName(name string) string { return madeLegal(name, maxNameLength, llm.LegalRune) }

// madeLegal appends a hash of the original to a name that it has to change. So the name stays distinct, and the same from run to run.
func madeLegal(name string, limit int, legal func(rune) rune) string {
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
