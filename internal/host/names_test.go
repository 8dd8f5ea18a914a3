package host

import (
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"

	"perch/internal/tool"
)

func TestAnyToolsGetLegalDistinctSteadyNames(t *testing.T) {
	t.Parallel()
	forBrains, forMCP := regexp.MustCompile(`^mcp__[\w-]{1,59}$`), regexp.MustCompile(`^[\w.-]{1,128}$`)
	pieces := []string{"a", "b", "_", "__", "mcp", "mcp__", ".", "/", " ", "é", "\x00", "\xff", strings.Repeat("long", 15)}
	random := rand.New(rand.NewPCG(1, 2))
	word := func() (text string) {
		for range 1 + random.IntN(3) {
			text += pieces[random.IntN(len(pieces))]
		}
		return text
	}
	c := &snapshot{byName: map[string]*Tool{}, byOwnName: map[[2]string]*Tool{}}
	for range 20_000 {
		server, name := word(), word()
		if _, has := c.byOwnName[[2]string{server, name}]; !has {
			c.add(Tool{Info: tool.Info{Server: server, Tool: name, Name: modelName(server, name)}})
		}
	}
	for _, tool := range c.tools {
		if !forBrains.MatchString(tool.Name) || !forMCP.MatchString(tool.GatewayName) {
			t.Fatalf("%q of %q is named %q and %q", tool.Tool, tool.Server, tool.Name, tool.GatewayName)
		}
		for _, name := range []string{tool.Name, tool.GatewayName} {
			if found := c.find(name); found == nil || found.Server != tool.Server || found.Tool != tool.Tool {
				t.Fatalf("%q leads to %+v, and not to %q of %q", name, found, tool.Tool, tool.Server)
			}
		}
	}
}
