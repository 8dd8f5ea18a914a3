package agent

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"perch/internal/agent/brain"
	"perch/internal/llm"
	"perch/internal/toolschema"
)

// The tools that a turn answers itself.
const (
	searchTools = "search_tools"
	callTool    = "call_tool"
	readResult  = "read_result"
)

var (
	finders = []llm.Tool{
		{
			Name: searchTools, Description: "Finds tools for a task, with their arguments. Say what you need in a few words.",
			Schema: json.RawMessage(`{"type":"object","properties":{"query":{"type":"string"},"limit":{"type":"integer"}},"required":["query"]}`),
		},
		{
			Name: callTool, Description: "Calls any tool by its full name.",
			Schema: json.RawMessage("{" + callShape(anyName, anyArguments) + "}"),
		},
	}
	pager = llm.Tool{
		Name: readResult, Description: "Reads a part of a result that was cut, from a byte offset or from the next place where the text find stands.",
		Schema: json.RawMessage(`{"type":"object","properties":{"id":{"type":"string"},"offset":{"type":"integer"},"find":{"type":"string"}},"required":["id"]}`),
	}
)

// The schemas of call_tool's two arguments.
const (
	anyName      = `{"type":"string"}`
	anyArguments = `{"type":"object","properties":{},"additionalProperties":true}`
)

// callShape is the keywords of a schema for call_tool.
func callShape(name, arguments string) string {
	return `"type":"object","properties":{"name":` + name + `,"arguments":` + arguments + `},"required":["name","arguments"]`
}

// budget is what tools may take of a prompt, in tokens.
type budget struct{ count, schemas, catalog, matches int }

// budgetOf depends on nothing that is measured, so that the prompt stays the same from turn to turn.
func budgetOf(mind Mind) budget {
	// Providers refuse more than 128 tools, and a model chooses badly long before.
	b := budget{count: 100, schemas: 24_000, catalog: 1800, matches: 1500}
	if mind.Slow {
		b.count, b.schemas, b.matches = 32, 4000, 110
	}
	if mind.Context > 0 {
		b.schemas, b.catalog, b.matches = min(b.schemas, mind.Context*2/5), min(b.catalog, mind.Context/5), min(b.matches, mind.Context/12)
	}
	return b
}

// toolkit is the tools as one brain gets them: all of them while they fit its
// budget, and beyond that on demand.
type toolkit struct {
	Offer
	reach  Reach
	budget budget
	byName map[string]int

	// native are the hosted tools whose schemas the brain gets.
	native []llm.Tool
	// unusable says which were left out of them, and why.
	unusable []string
	onDemand bool
	// refused says that the provider would not take one of them.
	refused, simple bool
	prompt          string
}

func (a *Agent) newToolkit(mind Mind, offer Offer) *toolkit {
	k := &toolkit{Offer: offer, reach: mind.Reach, budget: budgetOf(mind), byName: make(map[string]int, len(offer.Tools))}
	for i, tool := range offer.Tools {
		k.byName[tool.Name] = i
	}
	switch {
	case mind.Reach == TextOnly || mind.Reach == Ungated:
	case len(offer.Tools) > k.budget.count:
		k.deferAll()
	default:
		k.offerAll()
	}
	if _, known := a.plainSchemas.Load(mind.Name); known {
		k.simplify()
	}
	return k
}

// offerAll gives the brain every tool's schema, unless that is past its budget.
func (k *toolkit) offerAll() {
	for _, tool := range k.Tools {
		schema, err := toolschema.Portable(tool.InputSchema)
		if err != nil {
			k.unusable = append(k.unusable, fmt.Sprintf("The tool %s is set aside: %v.", tool.Name, err))
			continue
		}
		k.native = append(k.native, llm.Tool{Name: tool.Name, Description: tool.Description, Schema: schema})
	}
	if k.weigh(k.native) > k.budget.schemas {
		k.deferAll()
	} else if k.reach == Gated { // it reads the schemas from the servers
		k.native, k.unusable = nil, nil
	}
}

// portable is a schema for a model to read.
func portable(schema json.RawMessage) json.RawMessage {
	if adapted, err := toolschema.Portable(schema); err == nil {
		return adapted
	}
	return schema
}

// weigh estimates the tokens that the brain reads of tools.
func (k *toolkit) weigh(tools []llm.Tool) (count int) {
	for _, tool := range tools {
		if k.reach == Described {
			count += tokens(signature(tool, 200))
		} else {
			count += tokens(tool.Name) + tokens(tool.Description) + tokens(string(tool.Schema))
		}
	}
	return count
}

// offered is the native tool list. hasCut says that the chat has a result to page through.
func (k *toolkit) offered(hasCut bool) []llm.Tool {
	if !k.reach.returnsCalls() {
		return nil
	}
	tools := slices.Clip(k.native)
	if k.onDemand || k.refused {
		tools = append(tools, finders...)
	}
	// A small model takes the pager for a reader of files, so it comes with the first cut. A list
	// on demand never changes, and there call_tool reaches it too.
	if len(tools) > 0 && (k.onDemand && k.reach == Native || hasCut && !k.onDemand) {
		tools = append(tools, pager)
	}
	return tools
}

// isHeavy reports whether tools on demand would take less of the prompt.
func (k *toolkit) isHeavy() bool { return k.weigh(k.native) > k.weigh(finders)+k.budget.matches }

func (k *toolkit) deferAll() { k.native, k.unusable, k.onDemand, k.prompt = nil, nil, true, "" }

func (k *toolkit) simplify() {
	for i := range k.native {
		k.native[i].Schema = toolschema.Simple(k.native[i].Schema)
	}
	k.simple = true
}

// setAside takes a tool out of the native list, and reports whether it was there.
func (k *toolkit) setAside(name string) bool {
	i := slices.IndexFunc(k.native, func(tool llm.Tool) bool { return tool.Name == name })
	if i >= 0 {
		k.native, k.refused = slices.Delete(k.native, i, i+1), true
	}
	return i >= 0
}

// nameOf is a tool's name as the brain has it.
func (k *toolkit) nameOf(tool Tool) string {
	if k.reach.borrowsServers() && !k.onDemand {
		return brain.ClaudeName(tool.ServerKey, tool.Tool)
	}
	return tool.Name
}

// finderName is the name of search_tools or call_tool as the brain has it.
func (k *toolkit) finderName(finder string) string {
	if k.reach.borrowsServers() {
		return brain.ClaudeName(SearchEntry, finder)
	}
	return finder
}

// handoff is what a brain that borrows the servers is lent.
func (k *toolkit) handoff() Handoff {
	switch {
	case k.reach == Ungated:
		return EachDirect
	case k.onDemand:
		return SearchOnly
	}
	return EachGated
}

// find returns the tool that a model means. It may leave out the prefix, or the server where that is no choice.
// It may also copy a whole signature.
func (k *toolkit) find(name string) (meant Tool, found bool) {
	name, _, _ = strings.Cut(name, "(")
	if i, exact := k.byName[strings.TrimSpace(name)]; exact {
		return k.Tools[i], true
	}
	if name == "" || isOwn(name) {
		return Tool{}, false
	}
	count := 0
	for _, tool := range k.Tools {
		if tool.Tool == name || tool.GatewayName == name || k.nameOf(tool) == name || tool.Server+"__"+tool.Tool == strings.TrimPrefix(name, "mcp__") {
			meant, count = tool, count+1
		}
	}
	if count != 1 {
		return Tool{}, false
	}
	return meant, true
}

func isOwn(name string) bool { return name == searchTools || name == callTool || name == readResult }

func (k *toolkit) onlyReads(name string) bool {
	tool, found := k.find(name)
	return found && tool.ReadOnly || isOwn(name)
}
