package prompted

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"perch/internal/local/chat"
	"perch/internal/plain"
	"perch/internal/toolschema"
)

// writtenCall is a call as the model writes it.
type writtenCall struct {
	Tool      string          `json:"tool"`
	Arguments json.RawMessage `json:"arguments"`
}

const instruction = `To use a tool, reply with only {"tool": "NAME", "arguments": {...}}. When no tool is needed, answer in plain text.`

// examples alternate between user and assistant. A small model follows them far
// better than the instruction. They end on a plain answer, which it imitates most.
var examples = []string{
	"Open the page /wiki/otters and tell me what otters eat.",
	`{"tool": "open_page", "arguments": {"page": "/wiki/otters"}}`,
	"Result of open_page:\nOtters live near rivers. They eat fish.",
	"According to the page, otters eat fish.",
	"Why is the sky blue?",
	"Air scatters blue light more than red light, so blue reaches your eyes from every direction.",
	"Look up order 1234 in the shop database.",
	`{"tool": "find_order", "arguments": {"id": 1234}}`,
	"Result of find_order:\nShipped on Monday.",
	"Order 1234 was shipped on Monday.",
	"Who painted the Mona Lisa?",
	"Leonardo da Vinci painted it.",
}

// rewrite turns a conversation with tools into one of plain messages, whose roles alternate.
func rewrite(request chat.Request) (messages []chat.Message) {
	conversation := request.Messages
	if len(request.Tools) > 0 {
		system := "You are a helpful assistant."
		if len(conversation) > 0 && conversation[0].Role == chat.System {
			system, conversation = conversation[0].Text, conversation[1:]
		}
		messages = append(messages, chat.Message{Role: chat.System, Text: system + "\n\n" + describe(request.Tools) + "\n" + instruction})
		for pair := range slices.Chunk(examples, 2) {
			messages = append(messages, chat.Message{Role: chat.User, Text: pair[0]}, chat.Message{Role: chat.Assistant, Text: pair[1]})
		}
	}
	for _, message := range conversation {
		if message.Role == chat.ToolRole {
			message.Role, message.Text = chat.User, "Result of "+request.CalledTool(message.CallID)+":\n"+message.Text
		}
		if len(request.Tools) > 0 { // else the model must see no call, since it would imitate one
			for _, call := range message.Calls {
				message.Text = strings.TrimSpace(fmt.Sprintf("%s\n"+`{"tool": %q, "arguments": %s}`, message.Text, call.Name, call.Arguments))
			}
		}
		if message.Text == "" && len(message.Calls) > 0 {
			continue
		}
		message.Calls, message.CallID = nil, ""
		if last := len(messages) - 1; last >= 0 && message.Role == chat.User && messages[last].Role == chat.User {
			messages[last] = messages[last].Followed(message)
		} else {
			messages = append(messages, message)
		}
	}
	return messages
}

// describe gives each tool one line. Types are left to the schema.
func describe(tools []chat.Tool) string {
	var out strings.Builder
	out.WriteString("You can use these tools:\n")
	for _, tool := range tools {
		sentence, _, _ := strings.Cut(plain.Excerpt(tool.Description, 200), ". ")
		fmt.Fprintf(&out, "- %s(%s): %s\n", tool.Name, toolschema.Parameters(tool.Parameters), sentence)
	}
	return out.String()
}

// callSchema admits a call of any one of tools. The name comes first, since the
// model writes the properties in their order.
func callSchema(tools []chat.Tool) json.RawMessage {
	branches := make([]string, len(tools))
	for i, tool := range tools {
		name, _ := json.Marshal(tool.Name)
		branches[i] = fmt.Sprintf(
			`{"type":"object","properties":{"tool":{"const":%s},"arguments":%s},"required":["tool","arguments"],"additionalProperties":false}`,
			name, toolschema.Simple(tool.Parameters))
	}
	return json.RawMessage(`{"anyOf":[` + strings.Join(branches, ",") + `]}`)
}
