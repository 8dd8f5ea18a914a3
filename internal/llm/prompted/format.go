package prompted

import (
	"bytes"
	"fmt"
	"strings"

	"github.com/tidwall/pretty"

	"perch/internal/llm"
	"perch/internal/plain"
	"perch/internal/toolschema"
)

// format is how one family of models reads about tools, and writes their calls.
type format struct {
	// offer is the part of the system text that lists the tools, and says how to call them.
	offer func(tools []llm.Tool) string
	// nameKey is the key of the tool's name in a call. calls and result write what the model has done so far.
	nameKey string
	calls   func(objects []string) string
	result  func(tool, text string) string
	// untrained says that the model learns the format from examples.
	untrained bool
	// brief says that it reads no schema, and so runs tools on demand through the one that calls them.
	brief bool
	// callsOnly says that it was trained to write nothing but calls while it sees tools.
	// If it makes none, it is asked again without them.
	callsOnly bool
}

func formatOf(name llm.CallFormat) format {
	general := format{
		offer: generalOffer(describe), nameKey: "tool", untrained: true,
		calls:  func(objects []string) string { return strings.Join(objects, "\n") },
		result: func(tool, text string) string { return "Result of " + tool + ":\n" + text },
	}
	switch name {
	case llm.BriefFormat:
		general.brief, general.offer = true, generalOffer(func(tool llm.Tool) string { return tool.Signature(llm.SignatureLength) })
	case llm.ArrayFormat:
		return format{
			offer: arrayOffer, nameKey: "name", result: general.result, callsOnly: true,
			calls: func(objects []string) string { return callOpen + "[" + strings.Join(objects, ", ") + "]" + callClose },
		}
	case llm.HermesFormat:
		return format{
			offer: hermesOffer, nameKey: "name",
			calls: func(objects []string) string {
				return callOpen + "\n" + strings.Join(objects, "\n"+callClose+"\n"+callOpen+"\n") + "\n" + callClose
			},
			result: func(_, text string) string { return "<tool_response>\n" + text + "\n</tool_response>" },
		}
	}
	return general
}

// write is the text of a reply's calls.
func (f format) write(calls []llm.Call) string {
	objects := make([]string, len(calls))
	for i, call := range calls {
		objects[i] = fmt.Sprintf(`{%q: %s, "arguments": %s}`, f.nameKey, plain.JSON(call.Name), call.Object())
	}
	return f.calls(objects)
}

func generalOffer(line func(llm.Tool) string) func([]llm.Tool) string {
	return func(tools []llm.Tool) string {
		var text strings.Builder
		for _, tool := range tools {
			text.WriteString("- " + line(tool) + "\n")
		}
		return "You can use these tools:\n" + text.String() +
			"\n" + `To use a tool, reply with only {"tool": "NAME", "arguments": {...}}. When no tool is needed, answer in plain text.`
	}
}

func describe(tool llm.Tool) string {
	return fmt.Sprintf("%s: %s\n  arguments: %s", tool.Name, plain.Line(tool.Description), toolschema.Simple(tool.Schema))
}

func arrayOffer(tools []llm.Tool) string {
	return `You are an expert at calling functions. Read the user's question, and make the one or more function calls that it needs.
Only use a function that does what the question asks for, and only with values that the user gave.

You have access to these tools:
<tools>[` + strings.Join(functions(tools), ", ") + `]</tools>

Your output MUST be in this format, with NO other text. Give each parameter its correct type. If no function fits the question, leave the list empty: '[]'.
<tool_call>[
{"name": "function_name", "arguments": {"parameter": "value"}},
... (further calls if needed)
]</tool_call>`
}

func hermesOffer(tools []llm.Tool) string {
	return "# Tools\n\nThese functions can help with the user's message. Call one or more of them, or answer in words if none is needed.\n<tools>\n" +
		strings.Join(functions(tools), "\n") + "\n</tools>\n\nWrite each call as a JSON object in its own tags:\n" +
		callOpen + "\n" + `{"name": "function_name", "arguments": {"parameter": "value"}}` + "\n" + callClose
}

// functions writes each tool as the trained formats have it, with the spaces that Python's JSON has after commas and colons.
func functions(tools []llm.Tool) (lines []string) {
	for _, tool := range tools {
		function := fmt.Appendf(nil, `{"type":"function","function":{"name":%s,"description":%s,"parameters":%s}}`,
			plain.JSON(tool.Name), plain.JSON(tool.Description), toolschema.Simple(tool.Schema))
		spread := pretty.PrettyOptions(function, &pretty.Options{}) // no string holds a bare line break
		lines = append(lines, string(bytes.ReplaceAll(bytes.ReplaceAll(spread, []byte(",\n"), []byte(", ")), []byte("\n"), nil)))
	}
	return lines
}
