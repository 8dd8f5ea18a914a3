package prompted

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"perch/internal/llm"
)

const instruction = `To use a tool, reply with only {"tool": "NAME", "arguments": {...}}. When no tool is needed, answer in plain text.`

// rewrite turns a request with tools into one of plain messages. It also returns the tools that the reply may call.
func rewrite(request llm.Request) (plain llm.Request, tools []llm.Tool) {
	plain, tools = request, request.Tools
	plain.Tools, plain.ToolChoice, plain.OnDemand = nil, llm.MayCall, nil
	if request.ToolChoice == llm.MustAnswer {
		tools = nil
	}
	messages, examples := request.Messages, directExamples
	if demand := request.OnDemand; demand != nil {
		messages, tools, examples = untagHints(messages, demand.Call), narrow(tools, demand), slices.Concat(directExamples, onDemandExamples(demand.Call))
	}
	if len(tools) > 0 {
		plain.System = cmp.Or(request.System, "You are a helpful assistant.") + "\n\n" + describe(tools) + "\n" + instruction
		messages = slices.Concat(dialogue(examples), messages)
	}
	plain.Messages = flatten(messages, len(tools) > 0)
	return plain, tools
}

// describe gives each tool one line. Types are left to the schema.
func describe(tools []llm.Tool) string {
	var text strings.Builder
	text.WriteString("You can use these tools:\n")
	for _, tool := range tools {
		text.WriteString("- " + tool.Signature(llm.SignatureLength) + "\n")
	}
	return text.String()
}

// flatten writes calls and results as text. A model that may make no call is shown none, since it would imitate them.
func flatten(messages []llm.Message, showCalls bool) (flat []llm.Message) {
	for _, message := range messages {
		if message.Role == llm.ToolRole {
			message.Role, message.Text = llm.User, "Result of "+llm.CalledTool(messages, message.CallID)+":\n"+message.Text
		}
		if showCalls {
			for _, call := range message.Calls {
				message.Text = strings.TrimSpace(fmt.Sprintf("%s\n"+`{"tool": %q, "arguments": %s}`, message.Text, call.Name, call.Object()))
			}
		}
		if message.Text != "" || len(message.Calls) == 0 {
			message.Calls, message.CallID = nil, ""
			flat = append(flat, message)
		}
	}
	return llm.Alternate(flat)
}
