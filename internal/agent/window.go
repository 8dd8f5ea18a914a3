package agent

import (
	"fmt"
	"slices"
	"strings"

	"perch/internal/agent/brain"
)

// maxResult bounds a tool's result as a model gets it.
const maxResult = 64 << 10

// bytesPerToken is a cautious figure for prose, code and JSON together.
const bytesPerToken = 3

// resultLimit lets one result take about a third of the context.
func resultLimit(context int) int {
	if context == 0 {
		return maxResult
	}
	return min(maxResult, context*bytesPerToken/3)
}

// abridge keeps the head and the tail of a text that is past limit bytes.
func abridge(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	const noteRoom = 150
	head, tail := (limit-noteRoom)*2/3, (limit-noteRoom)/3
	return fmt.Sprintf("%s\n[%d of %d bytes are left out here. To read them, call the tool again for a smaller part.]\n%s",
		strings.ToValidUTF8(text[:max(head, 0)], ""), len(text)-head-tail, len(text), strings.ToValidUTF8(text[len(text)-max(tail, 0):], ""))
}

// size is roughly the bytes that a model has to read.
func size(messages []brain.Message, tools []brain.Tool) (bytes int) {
	for _, message := range messages {
		bytes += len(message.Text)
		for _, call := range message.Calls {
			bytes += len(call.Arguments)
		}
	}
	for _, tool := range tools {
		bytes += len(tool.Name) + len(tool.Description) + len(tool.Schema)
	}
	return bytes
}

// crowded reports whether so many bytes would leave too little of a context for the answer.
func crowded(bytes, context int) bool { return context > 0 && bytes/bytesPerToken > context*7/8 }

// wasCut reports whether a model read far fewer tokens than any tokenizer makes of so many bytes.
func wasCut(bytes, promptTokens int) bool {
	const mostBytesPerToken = 8
	return promptTokens > 1000 && bytes > promptTokens*mostBytesPerToken
}

// withShorterResult halves the largest result. It reports false if all are short already.
func withShorterResult(messages []brain.Message) ([]brain.Message, bool) {
	const shortest = 1000
	largest, length := 0, shortest
	for i, message := range messages {
		if message.Role == brain.ToolRole && len(message.Text) > length {
			largest, length = i, len(message.Text)
		}
	}
	if length == shortest {
		return messages, false
	}
	messages = slices.Clone(messages)
	messages[largest].Text = abridge(messages[largest].Text, length/2)
	return messages, true
}

// withoutOlderTurns drops the older half of the turns before the last. Halving
// keeps the prompt's start, which engines cache, the same for many turns.
func withoutOlderTurns(messages []brain.Message) []brain.Message {
	var starts []int
	for i, message := range messages {
		if message.Role == brain.User {
			starts = append(starts, i)
		}
	}
	return messages[starts[len(starts)/2]:]
}

// replayable gives every call a result, as providers demand. One lacks it if
// its turn was stopped, or the daemon died.
func replayable(stored []brain.Message) (messages []brain.Message) {
	var unanswered []brain.Call
	closeCalls := func() {
		for _, call := range unanswered {
			messages = append(messages, brain.Message{
				Role: brain.ToolRole, CallID: call.ID, IsError: true, Text: "The turn was interrupted, and this call may or may not have run.",
			})
		}
	}
	for _, message := range stored {
		if message.Role == brain.ToolRole && len(unanswered) > 0 {
			unanswered = unanswered[1:] // results are stored in the order of their calls
		} else {
			closeCalls()
			unanswered = message.Calls
		}
		messages = append(messages, message)
	}
	closeCalls()
	return messages
}
