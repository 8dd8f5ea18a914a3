package agent

import "perch/internal/llm"

// Events returns what has happened in the turn so far, which is at least its prompt. The caller must not change them.
func (t *Turn) Events() []Event {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.events
}

// Turns has the chats that are in a turn, and for each whether it waits for the person.
func (a *Agent) Turns() map[string]bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	waits := make(map[string]bool, len(a.running))
	for chatID := range a.running {
		waits[chatID] = len(a.questions.Pending(chatID)) > 0
	}
	return waits
}

// ToolTokens estimates what a tool's definition takes of a prompt.
func ToolTokens(tool llm.Tool) int {
	return (&toolkit{}).weigh([]llm.Tool{tool})
}
