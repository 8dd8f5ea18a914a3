package codec

import (
	"cmp"
	"encoding/json"
	"slices"

	"perch/internal/llm"

	"github.com/tidwall/gjson"
)

// SetTools gives the request the tools and the choice among them, in the form of any of the APIs.
func (request *Request) SetTools(tools, choice gjson.Result) error {
	for _, given := range tools.Array() {
		tool, err := readTool(given)
		if err != nil {
			return err
		}
		request.Tools = append(request.Tools, tool)
	}
	mode, names := readChoice(choice)
	if len(names) > 0 {
		request.Tools = slices.DeleteFunc(request.Tools, func(tool llm.Tool) bool { return !slices.Contains(names, tool.Name) })
	}
	switch mode {
	case "auto":
	case "none":
		request.ToolChoice = llm.MustAnswer
	case "required", "any", "function", "tool":
		if len(request.Tools) == 0 {
			return llm.Invalid("tool_choice asks for a tool that is not among the tools")
		}
		request.ToolChoice = llm.MustCall
	default:
		return llm.Invalid("the tool_choice %q is not supported", mode)
	}
	return nil
}

func readTool(given gjson.Result) (llm.Tool, error) {
	kind := given.Get("type").Str
	// Anthropic's custom tool is a function. OpenAI's takes free text, and has no schema.
	isFunction := kind == "" || kind == "function" || kind == "custom" && given.Get("input_schema").Exists()
	if !isFunction {
		return llm.Tool{}, llm.Invalid("a tool of the type %q is not supported; send functions only", kind)
	}
	function := unwrap(given, "function")
	if function.Get("name").Str == "" {
		return llm.Tool{}, llm.Invalid("a tool has no name")
	}
	return llm.Tool{
		Name:        function.Get("name").Str,
		Description: function.Get("description").Str,
		Schema:      rawObject(function.Get("[parameters,input_schema].0")),
	}, nil
}

// readChoice returns a tool_choice's own word for whether to call, and the tools that it is limited to, if it is.
func readChoice(choice gjson.Result) (mode string, names []string) {
	mode = cmp.Or(choice.Str, choice.Get("type").Str, "auto")
	named := []gjson.Result{choice}
	if mode == "allowed_tools" {
		allowed := unwrap(choice, "allowed_tools")
		mode, named = cmp.Or(allowed.Get("mode").Str, "auto"), allowed.Get("tools").Array()
	}
	for _, tool := range named {
		if name := unwrap(tool, "function").Get("name").Str; name != "" {
			names = append(names, name)
		}
	}
	return mode, names
}

// unwrap returns what Chat Completions nests under a field, and the other APIs write in place.
func unwrap(value gjson.Result, field string) gjson.Result {
	if nested := value.Get(field); nested.Exists() {
		return nested
	}
	return value
}

// Functions writes tools as Chat Completions and Ollama take them.
func Functions(tools []llm.Tool) (functions []Object) {
	for _, tool := range tools {
		functions = append(functions, Object{"type": "function", "function": function{tool.Name, tool.Description, tool.Schema}})
	}
	return functions
}

// function keeps its fields in this order, in which a chat template shows them to the model.
type function struct {
	Name        string          `json:"name"`
	Description string          `json:"description"`
	Parameters  json.RawMessage `json:"parameters"`
}
