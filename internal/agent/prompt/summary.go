package prompt

import (
	"fmt"
	"strings"

	"perch/internal/agent/history"
	"perch/internal/llm"
)

const summaryInstruction = "Summarize the conversation above for an assistant who will go on with it, and cannot read it. " +
	"Keep the user's goals, what was decided and found, names, numbers and paths, and what is still to do. Write only the summary."

// Summary asks for a summary, of about length tokens, of an earlier summary and the
// messages after it. It takes as many of those as fit in room tokens, and at least one.
func Summary(earlier string, messages []history.Message, room, length int) (request llm.Request, taken int) {
	var lines []string
	for left := room; taken < len(messages); taken++ {
		if messages[taken].Role == history.Remark {
			continue
		}
		share := room
		if messages[taken].Role == llm.ToolRole {
			share = room / 8
		}
		line := llm.Abridge(llm.Transcript(AsRead(messages[taken], false)), share)
		left -= llm.Tokens(line)
		if left < 0 && len(lines) > 0 {
			break
		}
		lines = append(lines, line)
	}
	conversation := strings.Join(lines, "\n\n")
	if earlier != "" {
		conversation = "Earlier: " + earlier + "\n\n" + conversation
	}
	text := fmt.Sprintf("<conversation>\n%s\n</conversation>\n\n%s Use at most %d words.", conversation, summaryInstruction, length/2)
	// A model that cannot be kept from thinking needs tokens for that too.
	return llm.Request{Messages: []llm.Message{{Role: llm.User, Text: text}}, MaxTokens: 2 * length, Effort: llm.NoThinking}, taken
}
