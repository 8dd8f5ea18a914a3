package agent

import (
	"fmt"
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

// crowded reports whether messages would leave too little of a context for the tools and the answer.
func crowded(messages []brain.Message, context int) bool {
	size := 0
	for _, message := range messages {
		size += len(message.Text)
		for _, call := range message.Calls {
			size += len(call.Arguments)
		}
	}
	return context > 0 && size/bytesPerToken > context*3/4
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
