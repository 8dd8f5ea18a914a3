package prompted

import (
	"fmt"

	"perch/internal/llm"
)

// example is a made-up turn. A small model follows these far better than an instruction.
type example struct {
	question                string
	tool, arguments, result string
	answer                  string
}

// directExamples end on a plain answer, since the model imitates the last one most.
var directExamples = []example{
	{
		question: "Open the page /wiki/otters and tell me what otters eat.",
		tool:     "open_page", arguments: `{"page": "/wiki/otters"}`, result: "Otters live near rivers. They eat fish.",
		answer: "According to the page, otters eat fish.",
	},
	{question: "Why is the sky blue?", answer: "Air scatters blue light more than red light, so blue reaches your eyes from every direction."},
	{
		question: "Look up order 1234 in the shop database.",
		tool:     "find_order", arguments: `{"id": 1234}`, result: "Shipped on Monday.",
		answer: "Order 1234 was shipped on Monday.",
	},
	{question: "Who painted the Mona Lisa?", answer: "Leonardo da Vinci painted it."},
}

// onDemandExamples show how the tools that follow a message are run through the tool call. Without
// them, the model reads that list as text to go on with. They end on a call, which it finds harder.
func onDemandExamples(call string) []example {
	hint := "\n\n" + hintHeading(call)
	return []example{
		{
			question: "What is the tide in Dover today?" + hint + "- mcp__sea__get_tide(harbor, day?): Gives the height of the tide\n- mcp__sea__list_ships(): Lists the ships",
			tool:     call, arguments: `{"name": "mcp__sea__get_tide", "arguments": {"harbor": "Dover"}}`, result: "6.1 m at noon",
			answer: "High tide in Dover is 6.1 m, at noon.",
		},
		{
			question: "Why do cats purr?" + hint + "- mcp__radio__play(station): Plays a station",
			answer:   "Cats purr when they are content, and to calm themselves.",
		},
		{
			question: "Open the report /docs/q3.pdf and tell me the total." + hint + "- mcp__pdf__extract_text(file): Gives the text of a PDF\n- mcp__pdf__merge(files): Joins PDFs",
			tool:     call, arguments: `{"name": "mcp__pdf__extract_text", "arguments": {"file": "/docs/q3.pdf"}}`, result: "Total: 420 euros",
			answer: "The total is 420 euros.",
		},
	}
}

// dialogue is the messages of examples.
func dialogue(examples []example) (messages []llm.Message) {
	for i, e := range examples {
		messages = append(messages, llm.Message{Role: llm.User, Text: e.question})
		if e.tool != "" {
			id := fmt.Sprint("example_", i)
			messages = append(messages,
				llm.Message{Role: llm.Assistant, Calls: []llm.Call{{ID: id, Name: e.tool, Arguments: e.arguments}}},
				llm.Message{Role: llm.ToolRole, CallID: id, Text: e.result})
		}
		messages = append(messages, llm.Message{Role: llm.Assistant, Text: e.answer})
	}
	return messages
}
