package agent

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"perch/internal/llm"
	"perch/internal/toolschema"
)

// This file helps a model that was not trained on tools, whose reach is [Described], to use them on demand.

// plainMatches is what follows a message. The model would copy a tag into its answer.
func plainMatches(lines string) string {
	return "Tools that may help, through " + callTool + ":\n" + lines
}

// demonstration begins each chat. Without it, the model reads the matches as
// text to go on with. It ends on a call, which is what the model finds harder.
func demonstration() (messages []llm.Message) {
	for i, example := range []struct{ question, matches, tool, arguments, result, answer string }{
		{
			question: "What is the tide in Dover today?",
			matches:  "- mcp__sea__get_tide(harbor, day?): Gives the height of the tide\n- mcp__sea__list_ships(): Lists the ships",
			tool:     "mcp__sea__get_tide", arguments: `{"harbor": "Dover"}`, result: "6.1 m at noon",
			answer: "High tide in Dover is 6.1 m, at noon.",
		},
		{
			question: "Why do cats purr?",
			matches:  "- mcp__radio__play(station): Plays a station",
			answer:   "Cats purr when they are content, and to calm themselves.",
		},
		{
			question: "Open the report /docs/q3.pdf and tell me the total.",
			matches:  "- mcp__pdf__extract_text(file): Gives the text of a PDF\n- mcp__pdf__merge(files): Joins PDFs",
			tool:     "mcp__pdf__extract_text", arguments: `{"file": "/docs/q3.pdf"}`, result: "Total: 420 euros",
			answer: "The total is 420 euros.",
		},
	} {
		messages = append(messages, llm.Message{Role: llm.User, Text: example.question + "\n\n" + plainMatches(example.matches)})
		if example.tool != "" {
			call := llm.Call{ID: fmt.Sprint("example_", i), Name: callTool, Arguments: fmt.Sprintf(`{"name": %q, "arguments": %s}`, example.tool, example.arguments)}
			messages = append(messages,
				llm.Message{Role: llm.Assistant, Calls: []llm.Call{call}},
				llm.Message{Role: llm.ToolRole, CallID: call.ID, Text: example.result})
		}
		messages = append(messages, llm.Message{Role: llm.Assistant, Text: example.answer})
	}
	return messages
}

// opening is the messages that come before the chat's own.
func (k *toolkit) opening() []llm.Message {
	if k.reach == Described && k.onDemand {
		return demonstration()
	}
	return nil
}

// narrowed has call_tool admit only the tools that the model was lately shown, each with its own arguments.
// The model reads no schema, so its prompt stays the same; the schema only bounds what it can write.
func (r *run) narrowed(tools []llm.Tool) []llm.Tool {
	place := slices.IndexFunc(tools, func(tool llm.Tool) bool { return tool.Name == callTool })
	// A kit is simple once an engine has refused a schema.
	if r.kit.reach != Described || !r.kit.onDemand || r.kit.simple || place < 0 {
		return tools
	}
	var branches []string
	for _, tool := range r.lastShown() {
		arguments, err := toolschema.Portable(tool.Schema)
		if err != nil {
			arguments = json.RawMessage(anyArguments)
		}
		branches = append(branches, "{"+callShape(fmt.Sprintf(`{"const":%q}`, tool.Name), string(arguments))+"}")
	}
	if len(branches) == 0 {
		return tools
	}
	tools = slices.Clone(tools)
	tools[place].Schema = fmt.Appendf(nil, `{%s,"anyOf":[%s]}`, callShape(anyName, anyArguments), strings.Join(branches, ","))
	return tools
}

// lastShown returns the latest tools that [describe] has listed in the chat, and the pager if there is something to page through.
func (r *run) lastShown() (shown []llm.Tool) {
	add := func(tool llm.Tool) {
		if len(shown) < mostMatches && !slices.ContainsFunc(shown, func(known llm.Tool) bool { return known.Name == tool.Name }) {
			shown = append(shown, tool)
		}
	}
	for _, message := range slices.Backward(r.messages) {
		if message.Cut {
			add(pager)
		}
		listing := message.Matches
		if message.Role == llm.ToolRole && strings.HasPrefix(message.Text, foundHeading) {
			listing = message.Text
		}
		for line := range strings.Lines(listing) {
			name := strings.TrimPrefix(line[:max(0, strings.IndexAny(line, "(:"))], "- ")
			if i, offered := r.kit.byName[name]; offered {
				add(r.kit.Tools[i].ForModel())
			}
		}
	}
	return shown
}
